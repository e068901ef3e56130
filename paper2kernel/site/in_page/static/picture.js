// A launch's reads and writes: a grid of cells for each tensor, for one program or for all of them.
import { make } from "./elements.js";

const MARKS = { read: "r", written: "w", both: "+", untouched: "" };
const ALL = "all programs";
const named = (program) => `program (${program.join(", ")})`;

function grid({ name, shape }, accesses, most) {
  const columns = shape.at(-1) ?? 1;
  const rows = shape.slice(0, -1).reduce((a, b) => a * b, 1);
  const touches = new Map();
  for (const { kind, line, cells } of accesses.filter(({ tensor }) => tensor === name)) {
    for (const cell of cells) touches.set(`${cell}`, [...(touches.get(`${cell}`) ?? []), { kind, line }]);
  }
  const cell = (row, column) => {
    const all = touches.get(`${row},${column}`) ?? [];
    const [reads, writes] = ["store", "load"].map((other) => all.some(({ kind }) => kind !== other));
    const use = reads && writes ? "both" : reads ? "read" : writes ? "written" : "untouched";
    const title = [...new Set(all.map(({ kind, line }) => `${kind} on line ${line}`))].join(", ");
    const times = all.length > 1 ? make("sup", {}, all.length > 9 ? "*" : `${all.length}`) : "";
    return make("td", { className: `p2k-${use}`, title }, MARKS[use], times);
  };
  const upTo = (length, each) => Array.from({ length: Math.min(length, most) }, (_, index) => each(index));
  const caption = `${name} [${shape.join(", ")}]${Math.max(rows, columns) > most ? ", only its start" : ""}`;
  const body = upTo(rows, (row) => make("tr", {}, ...upTo(columns, (column) => cell(row, column))));
  return make("table", { className: "p2k-tensor" }, make("caption", {}, caption), ...body);
}

/** It opens on the program that the report speaks of, if there is one. */
export function picture({ kernel, grid: size, tensors, accesses, most }, report) {
  const programs = [...new Set(accesses.map(({ program }) => named(program)))];
  const choice = make("select", { onchange: draw }, ...[ALL, ...programs].map((name) => make("option", {}, name)));
  const mentioned = programs.filter((program) => report.toLowerCase().includes(program));
  choice.value = mentioned.length === 1 ? mentioned[0] : ALL;
  const grids = make("div", { className: "p2k-tensors", tabIndex: 0 });
  function draw() {
    const chosen = accesses.filter(({ program }) => [ALL, named(program)].includes(choice.value));
    grids.replaceChildren(...tensors.map((tensor) => grid(tensor, chosen, most)));
  }
  draw();
  const heading = make("label", {}, make("code", {}, kernel), ` on the grid (${size.join(", ")}), `, choice);
  const legend = "r read, w written, + both. A raised figure counts the accesses, and * is more than 9.";
  return make("div", { className: "p2k-accesses" }, heading, grids, make("p", { className: "p2k-keys" }, legend));
}
