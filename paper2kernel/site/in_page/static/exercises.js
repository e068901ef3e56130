// A page of exercises, or their list: the way into each editor, the progress, and saving all answers.
import { button, download, make } from "./elements.js";
import { files, progress, record, status, versions } from "./storage.js";

function badge(name) {
  const element = make("span", { className: "p2k-status" });
  const show = () => (element.dataset.status = element.textContent = status(name));
  addEventListener("storage", show);
  addEventListener("p2k-edit", show);
  show();
  return element;
}

const failure = (error) => make("p", { role: "alert" }, `This could not be loaded: reload the page. ${error.message}`);

function exercise(section, name, { kind, start }) {
  const listing = section.querySelector(".p2k-start");
  async function open(takeFocus) {
    opener.disabled = true;
    try {
      const { element, focus } = (await import("./bench.js")).bench({ kind, name, start });
      listing.replaceWith(element);
      opener.remove();
      if (takeFocus) focus();
    } catch (error) {
      listing.before(failure(error));
    }
  }
  const opener = button("Solve it here", () => open(true), "p2k-primary");
  listing.before(make("p", { className: "p2k-buttons" }, opener, badge(name)));
  if (versions(name).length) open(false);

  section.querySelectorAll(".p2k-hint").forEach((hint, index) => {
    hint.ontoggle = () => record(name, { hints: Math.max(index + 1, progress(name).hints ?? 0) });
  });
  section.querySelector(".p2k-solution").ontoggle = () => record(name, { saw_solution: true });
}

async function saveAll() {
  const { strToU8, zipSync } = await import("fflate");
  const entries = Object.entries(files()).map(([path, text]) => [path, strToU8(text)]);
  download("answers.zip", zipSync(Object.fromEntries(entries)));
}

export function enliven(exercises) {
  for (const section of document.querySelectorAll("[data-exercise]")) {
    exercise(section, section.dataset.exercise, exercises[section.dataset.exercise]);
  }
  for (const link of document.querySelectorAll("[data-progress]")) link.after(" ", badge(link.dataset.progress));
  for (const place of document.querySelectorAll("[data-answers]")) {
    const save = () => saveAll().catch((error) => place.append(failure(error)));
    place.append(make("p", { className: "p2k-buttons" }, button("Save all my answers as files", save)));
  }
}
