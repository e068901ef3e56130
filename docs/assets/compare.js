// Light up, together, everything that shares a row or a symbol with what is pointed at, tapped or focused.
// If some lines of an equation are off the screen, a panel at the screen's edge shows all of them.
for (const view of document.querySelectorAll(".p2k-compare")) {
  const equations = view.querySelector(".p2k-equations");
  const peek = Object.assign(document.createElement("div"), { className: "p2k-peek highlight", hidden: true });
  peek.setAttribute("aria-hidden", "true");
  view.append(peek);
  let target = null;

  const sharing = (key) => {
    const chosen = target?.closest(`[data-${key}]`)?.dataset[key].split(" ") ?? [];
    const all = [...view.querySelectorAll(`[data-${key}]`)];
    return all.filter((element) => element.dataset[key].split(" ").some((value) => chosen.includes(value)));
  };
  const inView = (element, top) => {
    const box = element.getBoundingClientRect();
    return box.top >= top - 1 && box.bottom <= innerHeight + 1;
  };
  const show = (lines) => {
    let file = null;
    for (const line of lines) {
      const listing = line.closest(".p2k-code");
      const name = [".filename", ".nf"].flatMap((part) => listing.querySelector(part)?.textContent ?? []).join(", in ");
      if (name !== file) peek.append(Object.assign(document.createElement("span"), { className: "p2k-note", textContent: (file = name) }));
      const copy = peek.appendChild(line.cloneNode(true));
      const start = document.createTreeWalker(copy, NodeFilter.SHOW_TEXT).nextNode();
      start.data = start.data.trimStart();
      copy.style.cssText = "--indent: 0; --gutter: 1ch";
      copy.removeAttribute("data-rows");
      copy.classList.add("p2k-lit");
    }
    peek.classList.toggle("above", target.getBoundingClientRect().bottom > innerHeight - peek.offsetHeight);
  };
  const light = () => {
    peek.replaceChildren();
    for (const lit of view.querySelectorAll(".p2k-lit, .p2k-lit-symbol")) lit.classList.remove("p2k-lit", "p2k-lit-symbol");
    for (const element of sharing("symbol")) element.classList.add("p2k-lit-symbol");
    const header = document.querySelector(".md-header")?.getBoundingClientRect().bottom ?? 0;
    const top = Math.max(header, equations.getBoundingClientRect().bottom); // the equations may be stuck over the code
    const tied = sharing("rows");
    const lines = tied.filter((element) => !equations.contains(element));
    const unseen = lines.filter((line) => !inView(line, top));
    for (const element of tied) element.classList.toggle("p2k-lit", !unseen.includes(element));
    peek.hidden = !(unseen.length && equations.contains(target) && inView(target, 0));
    if (!peek.hidden) show(lines);
  };
  const choose = (element) => {
    target = element;
    light();
  };
  view.addEventListener("pointerover", (event) => choose(event.target));
  view.addEventListener("focusin", (event) => choose(event.target));
  view.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && choose(null));
  view.addEventListener("focusout", () => choose(null));
  addEventListener("scroll", () => target && light(), { passive: true });
}
