// Puts CodeMirror in place of a form's text area. The text area stays the field that is sent.

import * as cm from "./codemirror.js";

const PREVIEW_PAUSE = 400; // In milliseconds.

const markdown = new cm.Language(cm.defineLanguageFacet(), cm.parser.configure(cm.GFM));
const styles = cm.HighlightStyle.define([
  { tag: [cm.tags.heading, cm.tags.strong], fontWeight: "700" },
  { tag: cm.tags.emphasis, fontStyle: "italic" },
  { tag: cm.tags.strikethrough, textDecoration: "line-through" },
  { tag: [cm.tags.processingInstruction, cm.tags.url, cm.tags.comment], color: "var(--faint)" },
]);
const theme = cm.EditorView.theme({
  "&": { height: "100%" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { font: "inherit" },
  ".cm-content": { maxWidth: "44rem", margin: "0 auto", padding: "1rem 0.75rem", caretColor: "var(--ink)" },
  ".cm-panels": { background: "var(--wash)", color: "var(--ink)", font: "1.1rem system-ui, sans-serif" },
  ".cm-button, .cm-textfield": { background: "var(--card)", color: "var(--ink)" },
  ".cm-panel.cm-search [name=close]": { color: "var(--ink)" },
});

let last; // The editor of the page that this one has replaced, and where it was scrolled to.

export function mount(form) {
  const area = form.elements.content;
  const host = Object.assign(document.createElement("div"), { className: "writing prose" });
  // In a shadow root, CodeMirror's styles need no inline <style>, which the policy forbids.
  const root = host.attachShadow({ mode: "open" });
  area.closest(".field").hidden = true;
  area.closest(".field").after(host);
  form.querySelector(".panes").before(area.closest(".field").querySelector("#refusal") ?? "");

  const isSameText = last?.view.state.doc.toString() === area.value;
  const view = isSameText ? last.view : new cm.EditorView({ state: stateOf(area), root });
  view.setRoot(root);
  root.append(view.dom);
  if (isSameText) view.dispatch({ effects: last.scroll });
  else goToLine(view, Number(form.elements.line.value) || 1);
  last = { view, scroll: view.scrollSnapshot() };
  if (!document.querySelector("#refusal") && (form.elements.path?.value ?? true)) view.focus();

  form.addEventListener("formdata", ({ formData }) => {
    formData.set("content", view.state.doc.toString());
    formData.set("line", view.state.doc.lineAt(view.state.selection.main.head).number);
    last.scroll = view.scrollSnapshot();
  });
  offerPreview(form);
}

function stateOf(area) {
  const tell = (name) => document.querySelector(".editor [name=content]").dispatchEvent(new Event(name, { bubbles: true }));
  const keepDraft = () => ((document.querySelector(".editor button[name=draft]") ?? document.querySelector(".editor .buttons button")).click(), true);
  return cm.EditorState.create({
    doc: area.value,
    extensions: [
      cm.history(),
      cm.search({ top: true }), // The browser's own search sees only the lines in view.
      cm.keymap.of([{ key: "Mod-s", run: keepDraft }, ...cm.defaultKeymap, ...cm.historyKeymap, ...cm.searchKeymap]),
      cm.EditorState.phrases.of(JSON.parse(area.dataset.phrases)),
      cm.EditorView.lineWrapping,
      cm.EditorView.contentAttributes.of({ "aria-label": area.labels[0].firstElementChild.textContent, spellcheck: "true", autocapitalize: "sentences", tabindex: "0" }),
      cm.EditorView.updateListener.of((update) => {
        if (update.docChanged) tell("input");
        else if (update.selectionSet) tell("select");
      }),
      area.dataset.markdown ? [markdown, cm.syntaxHighlighting(styles)] : [],
      theme,
    ],
  });
}

function goToLine(view, number) {
  const { from } = view.state.doc.line(Math.min(number, view.state.doc.lines));
  view.dispatch({ selection: { anchor: from }, effects: cm.EditorView.scrollIntoView(from, { y: "start", yMargin: 80 }) });
}

// The server renders the preview, as it does the reader.
function offerPreview(form) {
  const [button, pane] = [form.elements.preview, form.querySelector(".preview")];
  let timer;
  let latest;

  async function refresh() {
    const body = new URLSearchParams(new FormData(form, button));
    body.delete("once"); // It changes nothing, so no answer need be kept.
    const asked = (latest = fetch(form.getAttribute("action"), { method: "POST", body }).then((reply) => reply.text(), () => ""));
    const page = new DOMParser().parseFromString(await asked, "text/html");
    if (asked !== latest) return;
    pane.replaceChildren(page.querySelector("article.text, #refusal") ?? "");
    const chosen = pane.querySelector(".chosen");
    if (chosen) pane.scrollTop += chosen.getBoundingClientRect().top - pane.getBoundingClientRect().top - 80;
  }

  button.setAttribute("aria-pressed", "false");
  button.addEventListener("click", (event) => {
    event.preventDefault();
    pane.hidden = !pane.hidden;
    button.setAttribute("aria-pressed", !pane.hidden);
    if (!pane.hidden) refresh();
  });
  for (const name of ["input", "select"]) {
    form.addEventListener(name, () => {
      clearTimeout(timer);
      if (!pane.hidden) timer = setTimeout(refresh, PREVIEW_PAUSE);
    });
  }
}
