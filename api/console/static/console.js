// Every page works without this.

function offerCopying() {
  for (const button of document.querySelectorAll("[data-copy]")) {
    const [code, label] = [button.previousElementSibling, button.textContent];
    button.hidden = !navigator.clipboard && !code;
    button.onclick = async () => {
      if (code) getSelection().selectAllChildren(code); // All that can be done with no clipboard.
      await navigator.clipboard?.writeText(button.dataset.copy);
      if (navigator.clipboard) button.textContent = button.dataset.copied;
      setTimeout(() => (button.textContent = label), 2000);
    };
  }
}

function parse(html) {
  return new DOMParser().parseFromString(html, "text/html");
}

async function refreshProgress() {
  const shown = document.querySelector("[data-refresh]");
  if (!shown || document.hidden) return;
  const response = await fetch(shown.dataset.refresh);
  const fresh = parse(await response.text()).querySelector(".progress");
  if (fresh && fresh.outerHTML !== shown.outerHTML) shown.replaceWith(fresh);
}

// Selected words go into the comment form if it is open beside them. Otherwise a link offers one.
function quoteSelection() {
  const [selection, offer] = [getSelection(), document.querySelector(".comment-on")];
  const around = (node) => (node?.parentElement ?? node)?.closest?.(".text .prose");
  const paragraph = around(selection.anchorNode);
  const words = selection.toString().trim();
  if (!offer) return;
  offer.hidden = true;
  if (!paragraph || !words || paragraph !== around(selection.focusNode)) return;
  const range = selection.getRangeAt(0);
  const upToIt = new Range();
  upToIt.setStart(paragraph, 0);
  upToIt.setEnd(range.endContainer, range.endOffset);
  const spaced = (text) => text.replace(/\s+/g, " ");
  const occurrence = spaced(`${upToIt}`).split(spaced(words)).length - 1 || "";
  const field = paragraph.closest(".chosen") && document.querySelector(".text .chosen [open] [name=quote]");
  if (field) {
    [field.value, field.form.elements.occurrence.value] = [words, occurrence];
    return;
  }
  const url = new URL(paragraph.closest("[id^=p]").querySelector("a.number").href);
  url.search = `${new URLSearchParams({ quote: words.slice(0, 1000), occurrence })}&${url.searchParams}`;
  const { left, bottom } = range.getBoundingClientRect();
  Object.assign(offer.style, { left: `${Math.min(left, innerWidth - 130)}px`, top: `${bottom + scrollY + 8}px` });
  Object.assign(offer, { href: url, hidden: false });
}

// The editor opens at the first paragraph that is in view.
function editFromHere(event) {
  const first = [...document.querySelectorAll(".text [id^=p]")].find((one) => one.getBoundingClientRect().bottom > event.target.getBoundingClientRect().bottom);
  if (first && !document.querySelector(".text .chosen") && scrollY > 200) event.target.search = `?at=${first.id.slice(1)}`;
}

// As on the command line, paths start below the chosen folder. A skills folder must stay one.
function pathOf(file) {
  const [top, ...rest] = (file.webkitRelativePath || file.name).split("/");
  return rest.length && top.toLowerCase() !== "skills" ? rest.join("/") : [top, ...rest].join("/");
}

function chosenFiles(form) {
  return [...form.querySelectorAll("[type=file]")].flatMap((input) => [...input.files]);
}

function listChosenFiles(form) {
  const list = form.querySelector("fieldset.chosen");
  if (!list) return;
  const marked = new FormData(form).getAll("marked");
  const rows = chosenFiles(form).map(pathOf).sort().map((path) => {
    const box = document.createElement("input");
    Object.assign(box, { type: "checkbox", name: "marked", value: path, checked: marked.includes(path) });
    const label = Object.assign(document.createElement("label"), { className: "check" });
    label.append(box, path);
    return label;
  });
  list.querySelector("div").replaceChildren(...rows);
  list.hidden = !rows.length;
}

// The page is left only for one that has what was typed, or says that it was taken.
async function send(form, body, progress) {
  const request = new XMLHttpRequest(); // fetch() does not report an upload's progress.
  if (progress) {
    request.upload.onprogress = (event) => (progress.value = event.loaded / event.total);
    request.upload.onload = () => progress.removeAttribute("value"); // Now it is being converted.
    progress.hidden = false;
  }
  form.inert = true;
  await new Promise((ended) => {
    request.onloadend = ended;
    request.open("POST", form.action);
    request.send(body);
  });
  form.inert = false;
  if (progress) progress.hidden = true;

  const page = parse(request.responseText);
  const isTaken = request.status === 200 && new URL(request.responseURL).pathname !== "/sign-in";
  if (isTaken) onbeforeunload = null;
  if (isTaken || page.querySelector("form.editor, form.in-place")) {
    const [staysInPlace, place] = [form.matches(".in-place"), scrollY];
    const others = typedValues([...typedIn].filter((one) => one !== form));
    const wasLedOn = new URL(request.responseURL).pathname !== new URL(form.action).pathname;
    if (wasLedOn || !staysInPlace) history.replaceState(null, "", request.responseURL);
    [document.title, document.body] = [page.title, page.body];
    if (staysInPlace) fillForms(others);
    else if (!isTaken) guard(document.querySelector("form.editor"));
    setUp();
    const again = staysInPlace && document.querySelector(`form[action="${form.getAttribute("action")}"] button`);
    (document.querySelector("[autofocus], h1[tabindex]") ?? (again || null))?.focus();
    scrollTo(0, again ? place : 0);
    document.querySelector(".text .chosen")?.scrollIntoView();
    return;
  }
  if (form.matches(".in-place")) return form.submit();
  const [unsent, cause] = [form.querySelector(".unsent"), page.querySelector("#refusal")];
  form.querySelector("#refusal")?.remove();
  const again = page.querySelector("form.upload");
  if (again) form.elements.csrf.value = again.elements.csrf.value; // The session may be a new one.
  unsent.hidden = Boolean(again); // The cause says it all.
  if (cause) unsent.after(cause);
  if (again) form.querySelector("#conflict").replaceWith(page.querySelector("#conflict"));
}

// What was typed comes back after Back, together with the hidden fields that say what it began from.
const GUARDED = "form[autocomplete=off], form.in-place";
const typedIn = new Set();

function typedValues(forms) {
  return forms.filter((form) => form.isConnected).map((form) => [form.getAttribute("action"), [...new FormData(form)]]);
}

function rememberForms() {
  const typed = typedValues([...typedIn]);
  if (typed.length) history.replaceState({ typed }, "");
}

function fillForms(typed) {
  for (const [action, pairs] of typed) {
    const [form, values] = [document.querySelector(`:is(${GUARDED})[action="${action}"]`), new URLSearchParams(pairs)];
    for (const field of form?.elements ?? []) {
      if (["checkbox", "radio"].includes(field.type)) field.checked = values.has(field.name, field.value);
      else if (values.has(field.name) && !["csrf", "once"].includes(field.name)) field.value = values.get(field.name);
    }
    if (form) guard(form);
  }
}

function guard(form) {
  typedIn.add(form);
  if (form.matches(".editor")) onbeforeunload = (leaving) => leaving.preventDefault();
}

// This runs for each page, those that `send` puts in place too.
function setUp() {
  offerCopying();
  document.querySelector(".file-bar .edit")?.addEventListener("click", editFromHere);
  const form = document.querySelector("form.editor:has(.panes)");
  if (form) import("./editor.js").then((editor) => editor.mount(form));
}

function closeMenus(event) {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    const isInside = menu.contains(event.target);
    if (event.type === "click" ? !isInside : event.key === "Escape") {
      menu.open = false;
      if (isInside) menu.firstElementChild.focus();
    }
  }
}

const uploadForm = document.querySelector("form.upload");
uploadForm?.addEventListener("change", (event) => {
  if (!event.target.files) return;
  listChosenFiles(uploadForm);
  uploadForm.querySelector("#conflict").replaceChildren(); // That choice was for other files.
});
uploadForm?.addEventListener("submit", (event) => {
  event.preventDefault();
  const data = new FormData(uploadForm);
  data.delete("files");
  for (const file of chosenFiles(uploadForm)) data.append("files", file, pathOf(file));
  data.set("folder", chosenFiles(uploadForm).find((file) => file.webkitRelativePath)?.webkitRelativePath.split("/")[0] ?? "");
  send(uploadForm, data, uploadForm.querySelector("progress"));
});

document.addEventListener("input", (event) => {
  if (event.target.name === "quote") event.target.form.elements.occurrence.value = "";
  if (event.target.closest(GUARDED)) guard(event.target.closest(GUARDED));
});
document.addEventListener("submit", (event) => {
  if (!event.target.matches("form.editor, form.in-place") || event.submitter?.formTarget) return;
  event.preventDefault();
  send(event.target, new URLSearchParams(new FormData(event.target, event.submitter)));
});

const searchForm = document.querySelector("form.search");
const waiting = searchForm?.querySelector(".waiting");
searchForm?.addEventListener("submit", (event) => waiting && (waiting.hidden = event.submitter?.name !== "ask"));
searchForm?.elements.book.addEventListener("change", () => searchForm.querySelector(".part")?.remove());
addEventListener("pageshow", () => waiting && (waiting.hidden = true)); // After Back.

document.addEventListener("selectionchange", quoteSelection);
setInterval(refreshProgress, 1500);
document.addEventListener("change", rememberForms);
addEventListener("beforeunload", rememberForms);
document.addEventListener("click", closeMenus);
document.addEventListener("keydown", closeMenus);
if (performance.getEntriesByType("navigation")[0].type === "back_forward") fillForms(history.state?.typed ?? []);
setUp();
