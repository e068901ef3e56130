// CodeMirror, for Python, in the colours of the site's listings.
import { defaultKeymap, history, historyKeymap, indentWithTab } from "@codemirror/commands";
import { python } from "@codemirror/lang-python";
import { HighlightStyle, bracketMatching, indentOnInput, indentUnit, syntaxHighlighting } from "@codemirror/language";
import { EditorView, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";

const COLOURS = {
  keyword: [tags.keyword, tags.bool, tags.null],
  string: [tags.string, tags.special(tags.string)],
  number: [tags.number],
  comment: [tags.comment],
  function: [tags.function(tags.variableName), tags.function(tags.propertyName), tags.meta],
  operator: [tags.operator],
};
const STYLE = HighlightStyle.define(
  Object.entries(COLOURS).map(([kind, tag]) => ({ tag, color: `var(--md-code-hl-${kind}-color)` })),
);

function removed(changes) {
  let count = 0;
  changes.iterChangedRanges((from, to) => (count += to - from));
  return count;
}

/** `line` is the number of its first line. `onEdit` is told how many characters the edit removed. */
export function editor({ text, line, label, onEdit, onCheck }) {
  const view = new EditorView({
    doc: text,
    extensions: [
      lineNumbers({ formatNumber: (number) => String(number + line - 1) }),
      EditorView.lineWrapping,
      EditorView.contentAttributes.of({ "aria-label": label }),
      EditorView.updateListener.of((update) => update.docChanged && onEdit(removed(update.changes))),
      history(),
      python(),
      indentUnit.of("    "),
      indentOnInput(),
      bracketMatching(),
      syntaxHighlighting(STYLE),
      keymap.of([{ key: "Mod-Enter", run: () => (onCheck(), true) }, indentWithTab, ...defaultKeymap, ...historyKeymap]),
    ],
  });
  return {
    element: view.dom,
    focus: () => view.focus(),
    text: () => view.state.doc.toString(),
    replace: (insert) => view.dispatch({ changes: { from: 0, to: view.state.doc.length, insert } }),
  };
}
