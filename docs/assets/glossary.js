// Show a term's glossary entry while the term is pointed at or focused, or once it is tapped.
// The term is a link to the glossary, and paper2kernel/site/glossary.py has put its entry in a <template>.
(() => {
  const GAP = 8;
  const card = Object.assign(document.createElement("div"), { id: "p2k-entry", className: "md-typeset", hidden: true });
  card.setAttribute("role", "tooltip");
  document.body.append(card);
  let shown, timer, touching;
  const termOf = (event) => event.target.closest(".p2k-term");

  function hide() {
    clearTimeout(timer);
    shown?.removeAttribute("aria-describedby");
    shown = undefined;
    card.hidden = true;
  }

  function show(term) {
    hide();
    shown = term;
    term.setAttribute("aria-describedby", card.id);
    const entry = document.querySelector(`template[data-term="${CSS.escape(term.dataset.term)}"]`);
    card.replaceChildren(entry.content.cloneNode(true));
    card.hidden = false;
    const { left, top, bottom } = term.getBoundingClientRect();
    const { clientWidth, clientHeight } = document.documentElement;
    const above = bottom + GAP + card.offsetHeight > clientHeight && top > clientHeight - bottom;
    card.style.left = `${scrollX + Math.max(GAP, Math.min(left, clientWidth - card.offsetWidth - GAP))}px`;
    card.style.top = `${scrollY + (above ? top - GAP - card.offsetHeight : bottom + GAP)}px`;
  }

  // A mouse may cross other terms on its way to the card, or to anywhere else: wait to see where it rests.
  document.addEventListener("pointerover", (event) => {
    if (event.pointerType === "touch") return;
    clearTimeout(timer);
    const term = termOf(event);
    if (term) timer = setTimeout(show, 200, term);
    else if (!card.contains(event.target) && !shown?.matches(":focus-visible")) timer = setTimeout(hide, 200);
  });

  // A finger cannot point. Its first tap shows the entry, and a second follows the link.
  document.addEventListener("pointerdown", (event) => {
    touching = event.pointerType === "touch";
    if (termOf(event) !== shown && !card.contains(event.target)) hide();
  });
  document.addEventListener("click", (event) => {
    const term = termOf(event);
    if (term && touching && term !== shown) {
      event.preventDefault();
      show(term);
    }
  });

  document.addEventListener("focusin", (event) => {
    if (termOf(event)?.matches(":focus-visible")) show(termOf(event));
    else if (event.target !== shown && !card.contains(event.target)) hide();
  });
  document.addEventListener("keydown", (event) => event.key === "Escape" && hide());
  addEventListener("resize", () => shown && show(shown));
})();
