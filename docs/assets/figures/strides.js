// A view of a small memory, from a shape, two strides and an offset that the reader can edit.
(() => {
  const { html, show, range, mount, button, status, field } = p2k;
  const SIZE = 24;
  const LIMITS = { Rows: [1, 8], Columns: [1, 8], "Stride 0": [0, SIZE], "Stride 1": [0, SIZE], Offset: [0, SIZE - 1] };
  const VIEWS = {
    // of x = torch.arange(24).reshape(4, 6), in the order of LIMITS
    x: [4, 6, 6, 1, 0],
    "x.T": [6, 4, 1, 6, 0],
    "x[:, ::2]": [4, 3, 6, 2, 0],
    "x[1:3, 2:5]": [2, 3, 6, 1, 8],
    "x[1].expand(4, 6)": [4, 6, 0, 1, 6],
    "x.reshape(3, 8)": [3, 8, 8, 1, 0],
    "x[0].unfold(0, 3, 1)": [4, 3, 1, 1, 0],
  };
  const MOVES = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
  const numbers = [...VIEWS.x];
  let cells,
    chosen = [1, 2];

  const grid = html("div.view", { role: "group", "aria-label": "The view. The arrow keys move between its entries." });
  const memory = range(SIZE).map((place) => html("div.cell", {}, place));
  const [narration, verdict] = [status(), status()];
  // A hue for each row, spread around the wheel, so that no two rows share one.
  const tone = (i) => `--tone: oklch(0.65 0.2 ${250 + (360 * i) / numbers[0]})`;
  const address = (i, j) => numbers[4] + i * numbers[2] + j * numbers[3];

  function select(row, column) {
    const [rows, columns, stride0, stride1, offset] = numbers;
    const [i, j] = (chosen = [Math.min(Math.max(row, 0), rows - 1), Math.min(Math.max(column, 0), columns - 1)]);
    for (const cell of cells.flat()) {
      cell.classList.toggle("now", cell === cells[i][j]);
      cell.tabIndex = cell === cells[i][j] ? 0 : -1;
    }
    memory.forEach((cell, place) => cell.classList.toggle("now", place === address(i, j)));
    show(
      narration,
      `Entry (${i}, ${j}) lies at offset + i · stride₀ + j · stride₁ = ` +
        `${offset} + ${i} · ${stride0} + ${j} · ${stride1} = ${address(i, j)}.`,
    );
    return cells[i][j];
  }

  function judge(places) {
    const outside = places.filter((place) => place >= SIZE).length;
    if (outside)
      return `Out of bounds: ${outside} of these would lie past the memory's end. PyTorch refuses such a view, but a kernel reads whatever is there.`;
    if (places.every((place, k) => place === places[0] + k)) return "Contiguous: row after row, with no gaps.";
    if (new Set(places).size < places.length)
      return "Overlapping: some entries share a place, so a store to one changes others.";
    return "Not contiguous: a kernel that ignored these strides would read the wrong entries.";
  }

  function draw() {
    const [rows, columns] = numbers;
    const places = range(rows).map((i) => range(columns).map((j) => address(i, j)));
    cells = places.map((row, i) =>
      row.map((place, j) =>
        html(
          place < SIZE ? "button.cell" : "button.cell.bad",
          {
            type: "button",
            style: tone(i),
            "aria-label": `Row ${i}, column ${j}: ${place}`,
            onclick: () => select(i, j),
            onkeydown(event) {
              if (!MOVES[event.key]) return;
              event.preventDefault();
              select(i + MOVES[event.key][0], j + MOVES[event.key][1]).focus();
            },
          },
          place,
        ),
      ),
    );
    grid.style.setProperty("--columns", columns);
    show(grid, cells);
    memory.forEach((cell, place) => {
      const i = places.findIndex((row) => row.includes(place));
      cell.style.cssText = i < 0 ? "" : tone(i);
      cell.classList.toggle("unused", i < 0);
    });
    show(verdict, judge(places.flat()));
    examples.forEach((example) =>
      example.setAttribute("aria-pressed", `${VIEWS[example.textContent]}` === `${numbers}`),
    );
    select(...chosen);
  }

  const fields = Object.entries(LIMITS).map(([name, [least, most]], k) =>
    field(name, (text) => {
      if (!/^\s*\d+\s*$/.test(text) || +text < least || +text > most) {
        throw new RangeError(`${name} must be a whole number from ${least} to ${most}.`);
      }
      numbers[k] = +text;
      draw();
    }),
  );
  const use = (view) => fields.forEach((each, k) => each.set(view[k]));
  const examples = Object.entries(VIEWS).map(([code, view]) => button(code, () => use(view)));

  mount(
    "strides",
    html(
      "p.note",
      {},
      "Views of ",
      html("code", {}, "x = torch.arange(24).reshape(4, 6)"),
      ", in which each entry equals its place in memory.",
    ),
    html("div.row.code", {}, examples),
    html(
      "div.row.numbers",
      {},
      fields.map((each) => each.element),
    ),
    ...fields.map((each) => each.problem),
    html("p.heading", {}, "Memory"),
    html("div.strip", { "aria-hidden": true }, memory),
    html(
      "div.panels",
      {},
      html("div", {}, html("p.heading", {}, "The view"), grid),
      html("div", {}, narration, verdict),
    ),
  );
  use(VIEWS["x.T"]);
})();
