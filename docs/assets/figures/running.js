// Algorithms 3 and 1 side by side, one input at a time.
(() => {
  const { html, show, mount, button, status, field, player } = p2k;
  const { EMPTY, exp, naive, online, parse, exact, brief, power } = p2k.softmax;
  const MOST = 6;
  const EXAMPLES = {
    Small: "1, 3, 2, 5, 4",
    Overflow: "30, 60, 88, 89, 87",
    Underflow: "-115, -113, -114, -111, -112",
    Masked: "-inf, 3, 2, 5, 4",
  };
  const [TINY, HUGE] = [2 ** -149, 2 ** 128]; // the ends of float32
  const NORMAL = 2 ** -126; // below this, float32 keeps fewer and fewer digits
  const usable = (d) => d > 0 && d < Infinity;
  let x;

  /** One algorithm's table: a bar for each input, and a row for each of `names`. */
  function panel(name, title, legend, names) {
    const table = html("table.steps", { "aria-label": title });
    const working = html("p.working");
    let bars, cells;
    return {
      element: html(`div.panel.${name}`, {}, html("p.heading", {}, title), html("p.note", {}, legend), table, working),
      working,
      reset() {
        bars = x.map(() => html("td.bar", {}, html("div")));
        cells = Object.fromEntries(names.map((row) => [row, x.map(() => html("td"))]));
        const rows = names.map((row) => html(`tr.${row}`, {}, html("th", { scope: "row" }, row), cells[row]));
        show(table, html("tr", { "aria-hidden": true }, html("td"), bars), rows);
      },
      draw(step, values, height, lost = []) {
        const known = (row, i) => row === "x" || (row === "y" ? step > x.length : i < step);
        for (const i of x.keys()) {
          bars[i].firstChild.style.height = `${i < step ? 100 * Math.min(Math.max(height(i), 0), 1) || 0 : 0}%`;
          bars[i].classList.toggle("bad", i < step && !Number.isFinite(values.d[i]));
          bars[i].classList.toggle("now", i === step - 1);
          for (const row of names) {
            const wrong = { d: !usable(values.d[i]), y: !usable(values.d.at(-1)) || lost[i] }[row] ?? false;
            const write = row === "x" || row === "m" ? exact : brief;
            cells[row][i].textContent = known(row, i) ? write({ x, ...values }[row][i]) : "";
            cells[row][i].classList.toggle("bad", known(row, i) && wrong);
            cells[row][i].classList.toggle("now", i === step - 1);
          }
        }
      },
    };
  }

  const left = panel("online", "Online", "Bars: the terms of d. The dashed line is 1.", ["x", "m", "d", "y"]);
  const right = panel("naive", "Naive", "Bars: d, on a log scale. The dashed line is 3.4e38.", ["x", "d", "y"]);
  const narration = status();

  function explainOnline(j, { m, d }) {
    const before = m[j - 1] ?? EMPTY.m;
    if (Number.isNaN(d[j]))
      return "As printed, the online form meets ∞ − ∞ on a leading −∞. The page on merging has the guard.";
    if (j === 0) return "The first input is the maximum so far, so its term is 1.";
    if (m[j] === before) return `The maximum is still ${exact(before)}, so the sum needs no repair.`;
    return `The maximum grows to ${exact(m[j])}. One factor, ${brief(exp(before - m[j]))}, shrinks every earlier term.`;
  }

  function explainNaive(d) {
    if (d === Infinity) return " The naive sum has overflowed.";
    if (d === 0) return " The naive sum is 0 in float32, and nothing can be divided by it.";
    return d < NORMAL ? " The naive sum is below 1.2e−38, where float32 keeps few digits." : "";
  }

  /** For each input, whether the naive result shows other digits than the online one because its term is so small. */
  const lostDigits = (a, b) =>
    x.map((x_i, i) => usable(b.d.at(-1)) && exp(x_i) < NORMAL && a.y[i] >= 0 && brief(a.y[i]) !== brief(b.y[i]));

  function draw(step) {
    const [a, b, j] = [online(x), naive(x), Math.min(step, x.length) - 1];
    left.draw(step, a, (i) => exp(x[i] - a.m[j]));
    const lost = lostDigits(a, b);
    right.draw(step, b, (i) => Math.log(b.d[i] / TINY) / Math.log(HUGE / TINY), lost);
    if (step === 0) {
      show(left.working, "m = −∞, d = 0");
      show(right.working, "d = 0");
      show(narration, "Nothing has been read yet.");
    } else if (step <= x.length) {
      const [m, d] = [a.m[j - 1] ?? EMPTY.m, a.d[j - 1] ?? EMPTY.d];
      show(left.working, `d = ${brief(d)} · `, power(m, a.m[j]), " + ", power(x[j], a.m[j]), ` = ${brief(a.d[j])}`);
      show(right.working, `d = ${brief(b.d[j - 1] ?? 0)} + `, power(x[j]), ` = ${brief(b.d[j])}`);
      show(narration, `Read ${exact(x[j])}. `, explainOnline(j, a), explainNaive(b.d[j]));
    } else {
      show(left.working, "y = e", html("sup", {}, "x − m"), ` / ${brief(a.d[j])}`);
      show(right.working, "y = e", html("sup", {}, "x"), ` / ${brief(b.d[j])}`);
      show(narration, "A second pass divides. ", Number.isNaN(a.d[j]) ? explainOnline(j, a) : "", explainNaive(b.d[j]));
      if (lost.includes(true)) narration.append(" The naive results in red are wrong: their terms lost digits to underflow.");
    }
  }

  const steps = player(draw, narration, 1400);
  const inputs = field("Inputs", (text) => {
    const numbers = parse(text);
    if (!numbers.length || numbers.length > MOST)
      throw new RangeError(`Write 1 to ${MOST} numbers, with commas or spaces between.`);
    x = numbers;
    left.reset();
    right.reset();
    steps.go(x.length + 1, x.length + 1);
  });
  const examples = Object.entries(EXAMPLES).map(([name, text]) => button(name, () => inputs.set(text)));

  mount(
    "running",
    html("div.row", {}, inputs.element, html("div.row", {}, examples)),
    inputs.problem,
    steps.element,
    html("div.panels", {}, left.element, right.element),
    narration,
  );
  inputs.set(EXAMPLES.Small);
  steps.go(3);
})();
