// One editor with its buttons, its report and its earlier versions: for an exercise, or for a theorem.
import { editor } from "./editor.js";
import { button, download, make } from "./elements.js";
import { grade } from "./grader.js";
import { picture } from "./picture.js";
import { discard, newVersion, record, save, versions } from "./storage.js";

const NOT_KEPT = "This browser's storage is full or switched off, so your work is not being kept. Download it.";
const LARGE_CUT = 80; // characters: what stood there before, say, the solution was pasted over it, stays a version
const megabytes = (bytes) => (bytes / 1e6).toFixed(1);

/** Prose, formulas and quoted code wrap. Any other indented line is a row of numbers, and keeps its columns. */
function lines(report, kind) {
  const isRow = (line) => ["numpy", "kernel"].includes(kind) && /^ {2}(?!.*\.py:\d)/.test(line);
  return report.split(/(?<=\n)/).map((line) => make("span", { className: isRow(line) ? "" : "p2k-prose" }, line));
}

export function bench({ kind, name, start, line = 1 }) {
  const isTheorem = kind === "theorem";
  let version = newVersion();
  let running = null;
  const unsaved = []; // versions that the storage refused

  const label = isTheorem ? `The theorem ${name}` : `Your answer to ${name}`;
  const code = editor({ text: versions(name)[0]?.text ?? start, line, label, onEdit: keep, onCheck: check });
  const checker = button("Check", () => (running ? running.abort() : check()), "p2k-primary");
  const warning = make("p", { role: "alert", className: "p2k-warning" });
  const state = make("p", { role: "status", className: "p2k-finding" });
  const bar = make("progress", { hidden: true, ariaLabel: "Python's download" });
  const result = make("div");
  const earlier = make("details", { className: "p2k-versions", ontoggle: listVersions });

  function keep(removed = 0) {
    if (removed > LARGE_CUT) version = newVersion();
    warning.textContent = save(name, version, code.text()) ? "" : NOT_KEPT;
    dispatchEvent(new Event("p2k-edit"));
    listVersions();
  }

  /** The text that is in the editor stays among the versions. */
  function begin(text) {
    const old = code.text();
    const isKept = old === start || versions(name).some((other) => other.text === old) || save(name, version, old);
    if (!isKept) unsaved.unshift({ text: old, time: Date.now() });
    version = newVersion();
    code.replace(text);
    code.focus();
  }

  function listVersions() {
    const seen = new Set([code.text(), start]);
    const others = [...unsaved, ...versions(name)].filter(({ text }) => !seen.has(text) && seen.add(text));
    const item = ({ id, time, text }) => {
      const remove = () => confirm("Delete this version for good?") && (discard(name, id), listVersions());
      const when = new Date(time).toLocaleString();
      const buttons = [button("Restore", () => begin(text)), ...(id ? [button("Delete", remove)] : [])];
      return make("div", {}, make("p", { className: "p2k-buttons" }, when, ...buttons), make("pre", { tabIndex: 0 }, text));
    };
    const summary = earlier.firstChild ?? earlier.appendChild(make("summary"));
    summary.textContent = `Your other versions (${others.length})`;
    while (summary.nextSibling) summary.nextSibling.remove();
    if (earlier.open) earlier.append(...others.map(item));
    earlier.hidden = !others.length;
  }

  function tell({ loaded, total, stage }) {
    bar.hidden = !total;
    if (total) Object.assign(bar, { max: total, value: loaded });
    state.ariaBusy = String(Boolean(total)); // or a screen reader would read out every figure
    state.textContent = total ? `Fetching Python: ${megabytes(loaded)} of ${megabytes(total)} MB` : stage;
  }

  async function check() {
    if (running) return;
    running = new AbortController();
    const text = code.text();
    if (versions(name)[0]?.text !== text) keep(); // what is checked is the answer, whatever another tab wrote since
    checker.textContent = "Stop";
    delete state.dataset.finding;
    result.replaceChildren();
    const verdict = await grade({ kind, name, text }, tell, running.signal);
    running = null;
    checker.textContent = "Check";
    tell({ stage: isTheorem && verdict.finding === "passed" ? "proved" : verdict.finding });
    state.dataset.finding = verdict.finding;
    if (text !== code.text()) state.append(" (before your last edit)");
    if (verdict.finding === "passed" && !isTheorem) record(name, { passed: verdict.digest, passed_text: text });
    const report = make("pre", { className: "p2k-report", tabIndex: 0 }, ...lines(verdict.report, kind));
    result.replaceChildren(report, ...(verdict.picture ?? []).map((launch) => picture(launch, verdict.report)));
  }

  addEventListener("storage", listVersions);
  addEventListener("beforeunload", (event) => (warning.textContent || unsaved.length) && event.preventDefault());
  listVersions();
  const buttons = [checker, button("Start again", () => begin(start))];
  buttons.push(button("Download", () => download(`${name}.py`, code.text())));
  const advice = isTheorem ? "Change a sign or an index in one step, or drop a hypothesis. " : "";
  const keys = make("p", { className: "p2k-keys" }, `${advice}Ctrl+Enter (⌘ on a Mac) checks. Esc, then Tab, leaves the editor.`);
  const parts = [code.element, keys, make("p", { className: "p2k-buttons" }, ...buttons), warning, state, bar, result, earlier];
  return { element: make("div", { className: "p2k-bench" }, ...parts), focus: code.focus };
}
