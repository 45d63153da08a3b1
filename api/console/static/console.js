// Every page works without this.

function offerCopying(root) {
  for (const button of root.querySelectorAll(".copyable button")) {
    const code = button.previousElementSibling;
    const label = button.textContent;
    button.hidden = false;
    button.onclick = async () => {
      getSelection().selectAllChildren(code); // All that can be done where there is no clipboard.
      await navigator.clipboard?.writeText(code.textContent);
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

function quoteSelection() {
  const selection = getSelection();
  const paragraph = document.querySelector(".text .chosen > .prose, .text .chosen.prose");
  const quote = document.querySelector(".text .chosen [name=quote]");
  const isInside = (node) => paragraph.contains(node);
  if (paragraph && quote && !selection.isCollapsed && [selection.anchorNode, selection.focusNode].every(isInside)) {
    quote.value = selection.toString().trim();
    const upToIt = new Range();
    upToIt.setStart(paragraph, 0);
    upToIt.setEnd(selection.getRangeAt(0).endContainer, selection.getRangeAt(0).endOffset);
    const spaced = (text) => text.replace(/\s+/g, " ");
    quote.form.elements.occurrence.value = quote.value && spaced(`${upToIt}`).split(spaced(quote.value)).length - 1 || "";
  }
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
  if (isTaken || page.querySelector("form.editor")) {
    history.replaceState(null, "", request.responseURL);
    [document.title, document.body] = [page.title, page.body];
    document.querySelector("[autofocus], h1[tabindex]")?.focus();
    scrollTo(0, 0);
    return;
  }
  const [unsent, cause] = [form.querySelector(".unsent"), page.querySelector("#refusal")];
  form.querySelector("#refusal")?.remove();
  const again = page.querySelector("form.upload");
  if (again) form.elements.csrf.value = again.elements.csrf.value; // The session may be a new one.
  unsent.hidden = Boolean(again); // The cause says it all.
  if (cause) unsent.after(cause);
  if (again) form.querySelector("#conflict").replaceWith(page.querySelector("#conflict"));
}

// What was typed comes back after Back, together with the hidden fields that say what it began from.
const GUARDED = "form[autocomplete=off]";
const typedIn = new Set();

function rememberForms() {
  const forms = [...typedIn].filter((form) => form.isConnected);
  const typed = forms.map((form) => [form.getAttribute("action"), [...new FormData(form)]]);
  if (typed.length) history.replaceState({ typed }, "");
}

function recallForms() {
  if (performance.getEntriesByType("navigation")[0].type !== "back_forward") return;
  for (const [action, pairs] of history.state?.typed ?? []) {
    const values = new URLSearchParams(pairs);
    for (const field of document.querySelector(`${GUARDED}[action="${action}"]`)?.elements ?? []) {
      if (["checkbox", "radio"].includes(field.type)) field.checked = values.has(field.name, field.value);
      else if (values.has(field.name) && !["csrf", "once"].includes(field.name)) field.value = values.get(field.name);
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
  if (event.target.closest(GUARDED)) typedIn.add(event.target.form);
  if (event.target.closest("form.editor")) onbeforeunload = (leaving) => leaving.preventDefault();
});
document.addEventListener("submit", (event) => {
  if (!event.target.matches("form.editor")) return;
  event.preventDefault();
  send(event.target, new URLSearchParams(new FormData(event.target, event.submitter)));
});

const waiting = document.querySelector("form.search .waiting");
waiting?.closest("form").addEventListener("submit", (event) => {
  waiting.hidden = event.target.elements.by.value !== "answer";
});
addEventListener("pageshow", () => waiting && (waiting.hidden = true)); // After Back.

document.addEventListener("selectionchange", quoteSelection);
setInterval(refreshProgress, 1500);
document.addEventListener("change", rememberForms);
addEventListener("beforeunload", rememberForms);
recallForms();
offerCopying(document);
