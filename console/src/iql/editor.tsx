import {
  acceptCompletion,
  autocompletion,
  closeBrackets,
  closeBracketsKeymap,
  insertBracket,
} from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { bracketMatching } from "@codemirror/language";
import { setDiagnostics, type Diagnostic } from "@codemirror/lint";
import { EditorState, Prec, type Text } from "@codemirror/state";
import {
  Decoration,
  EditorView,
  ViewPlugin,
  keymap,
  lineNumbers,
  placeholder,
  tooltips,
  type ViewUpdate,
} from "@codemirror/view";
import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

import { complete } from "./complete.js";
import { editorTheme } from "./editor-theme.js";
import { tokenize } from "./tokens.js";

/** Lines and columns count from 1, and columns count code points. */
export interface Finding {
  line: number;
  column: number;
  message: string;
  severity: "error" | "warning";
}

interface Props {
  label: string;
  value: string;
  onChange: (text: string) => void;
  onRun: () => void;
  placeholder?: string;
  findings?: readonly Finding[];
  /** A field runs on Enter, and the others on Ctrl+Enter. */
  size?: "field" | "box" | "pane";
  autoFocus?: boolean;
}

const colours = ViewPlugin.define(
  (view) => ({
    tokens: tokenize(view.state.doc.toString()),
    update(update: ViewUpdate): void {
      if (update.docChanged) this.tokens = tokenize(update.state.doc.toString());
    },
  }),
  {
    provide: (plugin) =>
      EditorView.decorations.of((view) =>
        Decoration.set(
          (view.plugin(plugin)?.tokens ?? [])
            .filter(({ from, to }) => to > view.viewport.from && from < view.viewport.to)
            .map(({ kind, from, to }) => Decoration.mark({ class: `iql-${kind}` }).range(from, to)),
        ),
      ),
  },
);

/** Left to do this itself, Chromium would keep the old text's colour as an inline style, which the policy refuses. */
const typingOverSelection = EditorView.domEventHandlers({
  beforeinput({ inputType, data }, view) {
    const { state } = view;
    if (inputType !== "insertText" || data === null || state.selection.main.empty) return false;
    view.dispatch(
      insertBracket(state, data) ??
        state.update(state.replaceSelection(data), { userEvent: "input.type", scrollIntoView: true }),
    );
    return true;
  },
});

function diagnostic(doc: Text, { line: number, column, message, severity }: Finding): Diagnostic {
  const line = doc.line(Math.min(Math.max(number, 1), doc.lines));
  const before = [...line.text].slice(0, column - 1).join("").length;
  const start = Math.max(0, Math.min(before, line.length - 1));
  const length = /^(\w+|[=<>!-]+|.)/u.exec(line.text.slice(start))?.[0].length ?? 0;
  return { from: line.from + start, to: line.from + start + length, message, severity };
}

export function Editor(props: Props): JSX.Element {
  const host = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>();
  const latest = useRef(props);
  latest.current = props;
  const { size = "box" } = props;

  useLayoutEffect(() => {
    // In a shadow root CodeMirror's styles are constructed sheets, which the content security policy allows.
    const root = host.current?.attachShadow({ mode: "open" });
    const run = (): boolean => (latest.current.onRun(), true);
    const editor = new EditorView({
      root,
      parent: root,
      doc: props.value,
      extensions: [
        Prec.highest(keymap.of([{ key: "Mod-Enter", run }])),
        history(),
        colours,
        typingOverSelection,
        bracketMatching(),
        closeBrackets(),
        EditorState.languageData.of(() => [
          { commentTokens: { line: "//" }, closeBrackets: { brackets: ["(", "[", "{", '"'] } },
        ]),
        autocompletion({ override: [complete], icons: false }),
        tooltips({ position: "fixed" }),
        keymap.of([
          { key: "Tab", run: acceptCompletion },
          ...(size === "field" ? [{ key: "Enter", run }] : []),
          ...closeBracketsKeymap,
          ...defaultKeymap,
          ...historyKeymap,
        ]),
        size === "pane" ? lineNumbers() : [],
        EditorView.lineWrapping,
        placeholder(props.placeholder ?? ""),
        editorTheme,
        EditorView.contentAttributes.of({ "aria-label": props.label }),
        EditorView.updateListener.of((update) => {
          if (update.docChanged) latest.current.onChange(update.state.doc.toString());
        }),
      ],
    });
    view.current = editor;
    if (props.autoFocus && matchMedia("(pointer: fine)").matches) editor.focus();
    return () => editor.destroy();
  }, []);

  useLayoutEffect(() => {
    const editor = view.current;
    if (!editor || editor.state.doc.toString() === props.value) return;
    const insert = editor.state.toText(props.value);
    editor.dispatch({
      changes: { from: 0, to: editor.state.doc.length, insert },
      selection: { anchor: insert.length },
    });
  }, [props.value]);

  useLayoutEffect(() => {
    const editor = view.current;
    if (!editor) return;
    const marks = (props.findings ?? []).map((finding) => diagnostic(editor.state.doc, finding));
    editor.dispatch(setDiagnostics(editor.state, marks));
    if (marks[0]) editor.dispatch({ effects: EditorView.scrollIntoView(marks[0].from) });
  }, [props.findings]);

  return <div ref={host} class={`editor editor-${size}`} />;
}
