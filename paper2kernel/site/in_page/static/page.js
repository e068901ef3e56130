// Adds the buttons, and no more: the editor comes when one is pressed, and Python at the first Check.
// This is no module, so that it also runs in a page opened from a folder, where modules and workers do not.
(() => {
  const runtime = new URL(".", document.currentScript.src);
  const root = new URL("..", runtime);
  const { exercises, theorems } = JSON.parse(document.getElementById("p2k-in-page").textContent);
  const make = (tag, properties, ...children) => {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  };

  function howToServe() {
    const path = decodeURIComponent(root.pathname).replace(/\/$/, "");
    const command = /^\/[A-Za-z]:/.test(path)
      ? `py -m http.server 8000 --bind 127.0.0.1 --directory "${path.slice(1)}"`
      : `python3 -m http.server 8000 --bind 127.0.0.1 --directory '${path.replaceAll("'", "'\\''")}'`;
    const address = `http://127.0.0.1:8000/${location.pathname.slice(root.pathname.length)}`;
    return make(
      "div",
      { className: "p2k-serve" },
      make("p", {}, "A browser runs no Python in a page opened from a folder. Serve the site with this command:"),
      make("p", {}, make("code", {}, command)),
      make("p", {}, "Then open ", make("a", { href: address }, address), "."),
    );
  }

  const isServed = location.protocol !== "file:";
  const load = (module, place, use) =>
    import(new URL(module, runtime)).then(use).catch((error) => {
      place.append(make("p", { role: "alert" }, `This could not be loaded: reload the page. ${error.message}`));
    });

  for (const note of document.querySelectorAll(".p2k-elsewhere")) note.replaceWith(isServed ? "" : howToServe());

  for (const [id, { line, text }] of Object.entries(theorems)) {
    const fold = make("details", { className: "p2k-recheck" }, make("summary", {}, "Change it, and check it again"));
    const open = () =>
      isServed
        ? load("bench.js", fold, ({ bench }) => fold.append(bench({ kind: "theorem", name: id, start: text, line }).element))
        : fold.append(howToServe());
    fold.addEventListener("toggle", open, { once: true });
    document.getElementById(id).append(fold);
  }

  if (isServed && document.querySelector("[data-exercise], [data-answers]")) {
    load("exercises.js", document.querySelector("article"), ({ enliven }) => enliven(exercises));
  }
})();
