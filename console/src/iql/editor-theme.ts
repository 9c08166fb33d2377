// The page's style sheet does not reach into the editor, but its variables do.
import { EditorView } from "@codemirror/view";

const COLOURED = ["comment", "string", "number", "command", "parameter", "variable", "keyword", "relation", "operator"];

const underline = (colour: string): Record<string, string> => ({
  backgroundImage: "none",
  textDecoration: `underline wavy var(--${colour}) 1.5px`,
  textDecorationSkipInk: "none",
  textUnderlineOffset: "3px",
  backgroundColor: `var(--${colour}-soft)`,
});

export const editorTheme = EditorView.theme({
  "&": { height: "100%", minHeight: "inherit", maxHeight: "inherit", color: "var(--text)", fontSize: "13px" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": {
    fontFamily: "var(--mono)",
    fontVariantLigatures: "none",
    lineHeight: "21px",
    overflow: "auto",
    flex: "1",
  },
  ".cm-content": { padding: "var(--editor-padding) 0", caretColor: "var(--text) !important" },
  ".cm-line": { padding: "0 10px" },
  ".cm-gutters": { backgroundColor: "var(--surface)", color: "var(--faint)", border: "none", paddingLeft: "10px" },
  ".cm-placeholder": { color: "var(--faint)" },
  "&.cm-focused .cm-matchingBracket, .cm-snippetField": { backgroundColor: "var(--accent-soft)" },
  ".cm-tooltip": {
    backgroundColor: "var(--raised)",
    border: "1px solid var(--line-strong)",
    borderRadius: "8px",
    boxShadow: "var(--shadow)",
    overflow: "hidden",
  },
  ".cm-tooltip.cm-tooltip-autocomplete > ul": { fontFamily: "var(--mono)", padding: "4px", maxHeight: "15em" },
  ".cm-tooltip.cm-tooltip-autocomplete > ul > li": { padding: "4px 8px", borderRadius: "5px" },
  ".cm-tooltip.cm-tooltip-autocomplete > ul > li[aria-selected]": {
    background: "var(--accent-soft)",
    color: "var(--text)",
  },
  ".cm-completionDetail": { color: "var(--muted)", fontStyle: "normal" },
  ".cm-completionMatchedText": { textDecoration: "none", color: "var(--accent-text)", fontWeight: "700" },
  ".cm-diagnostic": { fontFamily: "var(--sans)", padding: "6px 10px", maxWidth: "32em" },
  ".cm-lintRange-error": underline("bad"),
  ".cm-lintRange-warning": underline("warn"),
  ".iql-column": { color: "var(--muted)" },
  ...Object.fromEntries(COLOURED.map((kind) => [`.iql-${kind}`, { color: `var(--iql-${kind})` }])),
});
