// The reader picks two states at a time, and a tree of merges grows under the blocks.
(() => {
  const { html, svg, show, tone, mount, button, status, field } = p2k;
  const { finiteShift, merge, normalizer, parse, exact, brief, power } = p2k.softmax;
  const NAMES = "ABCDEF";
  const [GAP, LINE, PHONE] = [26, 16, 300]; // pixels: between rows, of a line in a card, across the narrowest tree
  let blocks, nodes, roots, picked, finished;

  const tree = html("div.tree");
  const narration = status();
  const results = html("table.results", { "aria-label": "Finished orders" });
  const unmerged = () => [...roots];
  const bracketed = (node) => (node.parts.length ? `(${node.order})` : node.order);

  function restart() {
    nodes = blocks.map((x, i) => ({
      ...normalizer(x),
      name: NAMES[i],
      order: NAMES[i],
      parts: [],
      row: 0,
    }));
    roots = [...nodes];
    picked = null;
    show(narration, "Each block has its own state. Pick any two.");
  }

  function join(a, b) {
    const node = {
      ...merge(a, b),
      name: [...a.name, ...b.name].sort().join(""),
      order: `${bracketed(a)}⊕${bracketed(b)}`,
      parts: roots.filter((root) => root === a || root === b),
      row: Math.max(a.row, b.row) + 1,
    };
    roots = roots.filter((root) => root !== node.parts[1]).map((root) => (root === node.parts[0] ? node : root));
    nodes.push(node);
    picked = null;
    const term = (part) => [`${brief(part.d)} · `, power(part.m, finiteShift(node.m))];
    show(
      narration,
      `${a.name} ⊕ ${b.name}: m = ${exact(node.m)}, and d = `,
      term(a),
      " + ",
      term(b),
      ` = ${brief(node.d)}.`,
    );
    if (unmerged().length === 1) {
      finished = [...finished.filter((other) => other.order !== node.order), node].slice(-5);
      narration.append(" Now try another order.");
    }
    return node;
  }

  function pick(node) {
    if (picked && picked !== node) node = join(picked, node);
    else {
      picked = picked ? null : node;
      show(narration, picked ? `Pick a state to merge with ${node.name}.` : "Pick any two.");
    }
    draw();
    tree.querySelectorAll("button")[nodes.indexOf(node)].focus();
  }

  /** Put merged blocks side by side, and each merge under its two parts. Then no line crosses a card or a line. */
  function arrange() {
    let column = 0;
    const place = (node) => {
      const [first, second] = node.parts.map(place);
      return (node.left = node.parts.length ? (first + second) / 2 : (100 * (column++ + 0.5)) / blocks.length);
    };
    roots.forEach(place);
  }

  /** A long number gets a line to itself, and then smaller type. A digit is at most 0.64 em wide. */
  function cardSize() {
    const share = 0.94 / blocks.length;
    const [m, d] = [(node) => exact(node.m), (node) => brief(node.d)].map((text) =>
      Math.max(...nodes.map((node) => text(node).length)),
    );
    const longest = Math.max(m, d);
    const isTall = Math.max(m + 2.5, d + 1.3) * 0.64 * 12 > Math.min(share * PHONE, 110) - 4;
    const font = `min(12px, (min(${100 * share}cqw, 5.5rem) - 5px) / ${0.64 * longest})`;
    return { height: LINE * (isTall ? 5 : 3) + 6, style: `width: ${100 * share}%; --digits: ${font}`, isTall };
  }

  function draw() {
    arrange();
    const [open, size] = [unmerged(), cardSize()];
    const [CARD, ROW] = [size.height, size.height + GAP];
    tree.classList.toggle("tall", size.isTall);
    const colour = (node) => tone(Math.max(nodes.indexOf(node) - blocks.length + 1, 0));
    const edges = nodes.flatMap((node) =>
      node.parts.map((part) => {
        const [from, to] = [part.row * ROW + CARD, node.row * ROW];
        const bend = to - GAP;
        const d = `M${part.left} ${from} V${bend} C${part.left} ${to} ${node.left} ${bend} ${node.left} ${to}`;
        return svg("path", { d, style: colour(node) });
      }),
    );
    const cards = nodes.map((node) => {
      const card = html(
        "button",
        {
          type: "button",
          style: `${colour(node)}; left: ${node.left}%; top: ${node.row * ROW}px; ${size.style}`,
          "aria-pressed": node === picked,
          onclick: () => open.length > 1 && pick(node),
        },
        html("b", {}, node.name),
        html("span", {}, " m ", html("span", {}, exact(node.m))),
        html("span", {}, " d ", html("span", {}, brief(node.d))),
      );
      card.style.height = `${CARD}px`;
      card.disabled = !open.includes(node);
      return card;
    });
    const height = Math.max(...nodes.map((node) => node.row)) * ROW + CARD;
    tree.style.height = `${height}px`;
    show(
      tree,
      svg("svg", { viewBox: `0 0 100 ${height}`, preserveAspectRatio: "none", "aria-hidden": true }, edges),
      cards,
    );

    const rows = [{ ...normalizer(blocks.flat()), order: "All inputs at once" }, ...finished];
    show(
      results,
      html(
        "tr",
        {},
        ["Order", "m", "d, in float32"].map((text) => html("th", { scope: "col" }, text)),
      ),
      rows.map(({ order, m, d }) =>
        html(
          "tr",
          {},
          [order, exact(m), d.toPrecision(8)].map((text) => html("td", {}, text)),
        ),
      ),
    );
  }

  /** A button that merges everything, taking the pairs that `next` chooses among the unmerged states. */
  const order = (text, next) =>
    button(text, () => {
      restart();
      while (unmerged().length > 1) join(...next(unmerged()));
      draw();
    });
  const takeAny = (open) => open.splice(Math.floor(Math.random() * open.length), 1)[0];
  const size = ([a, b]) => a.name.length + b.name.length;
  const smallestNeighbours = (open) =>
    open
      .slice(1)
      .map((b, i) => [open[i], b])
      .sort((p, q) => size(p) - size(q))[0];
  const controls = [
    order("Chain", (open) => open),
    order("Tree", smallestNeighbours),
    order("Random", (open) => [takeAny(open), takeAny(open)]),
    button("Start again", () => {
      restart();
      draw();
    }),
  ];

  const inputs = field("Blocks", (text) => {
    const parts = text.split("|").map(parse);
    if (parts.length < 2 || parts.length > NAMES.length) {
      throw new RangeError(`Write 2 to ${NAMES.length} blocks, with a bar between them, like 1, 3 | 2.`);
    }
    [blocks, finished] = [parts, []];
    restart();
    draw();
  });

  mount(
    "merge",
    html("div.row", {}, inputs.element, html("div.row", {}, controls)),
    inputs.problem,
    tree,
    narration,
    results,
    html("p.note", {}, "For the empty state, leave a block without numbers, or write -inf."),
  );
  inputs.set("1, 3 | 2, 0 | 5, 4 | 2, 2 | 3, 4");
})();
