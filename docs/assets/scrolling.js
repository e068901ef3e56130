// Say so under whatever is too wide for the screen and scrolls sideways: a phone shows no scroll bar.
{
  const mark = (element) => element.classList.toggle("p2k-scrolls", element.scrollWidth > element.clientWidth + 2);
  const sizes = new ResizeObserver((changes) => requestAnimationFrame(() => changes.forEach(({ target }) => mark(target))));
  addEventListener("load", async () => {
    await document.fonts.ready;
    const wide = ".p2k-display, .p2k-part, .p2k-graph, .md-typeset pre > code, .md-typeset__scrollwrap";
    for (const element of document.querySelectorAll(wide)) sizes.observe(element);
  });
}
