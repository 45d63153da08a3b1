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
  const paragraph = document.querySelector(".paragraph.chosen > .prose");
  const quote = document.querySelector(".paragraph.chosen [name=quote]");
  const isInside = (node) => paragraph.contains(node);
  if (quote && !selection.isCollapsed && [selection.anchorNode, selection.focusNode].every(isInside)) {
    quote.value = selection.toString().trim();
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

function upload(form) {
  const [button, progress] = [form.querySelector("button"), form.querySelector("progress")];
  const data = new FormData(form);
  data.delete("files");
  for (const file of chosenFiles(form)) data.append("files", file, pathOf(file));

  const request = new XMLHttpRequest(); // fetch() does not report an upload's progress.
  request.upload.onprogress = (event) => (progress.value = event.loaded / event.total);
  request.upload.onload = () => progress.removeAttribute("value"); // Now it is being converted.
  request.onloadend = () => {
    const page = parse(request.responseText);
    if (request.status === 200) {
      document.querySelector("main").replaceWith(page.querySelector("main"));
      document.querySelector("h1").focus();
      return;
    }
    // The form stays, and with it the files that were chosen.
    const unsent = { className: "refusal", role: "alert", textContent: progress.dataset.failed };
    form.querySelector(".refusal")?.remove();
    form.querySelector(".line").after(
      page.querySelector(".refusal") ?? Object.assign(document.createElement("p"), unsent),
    );
    [button.disabled, progress.hidden] = [false, true];
  };
  [button.disabled, progress.hidden] = [true, false];
  request.open("POST", form.action);
  request.send(data);
}

// The page is left only for one that has the text, or says that it was saved.
async function save(form, button) {
  const body = new URLSearchParams(new FormData(form, button));
  form.inert = true;
  const response = await fetch(form.action, { method: "POST", body }).catch(() => null);
  const page = parse((await response?.text().catch(() => "")) ?? "");
  const isSaved = response?.ok && new URL(response.url).pathname !== "/sign-in";
  form.inert = false;
  if (isSaved) onbeforeunload = null;
  if (isSaved || page.querySelector("form.editor")) {
    history.replaceState(null, "", response.url);
    [document.title, document.body] = [page.title, page.body];
    document.querySelector("[autofocus]")?.focus();
    scrollTo(0, 0);
    return;
  }
  const [unsaved, cause] = [form.querySelector(".unsaved"), page.querySelector(".refusal")];
  form.querySelector("#refusal")?.remove();
  unsaved.hidden = false;
  if (cause) unsaved.after(cause);
}

const uploadForm = document.querySelector("form.upload");
uploadForm?.addEventListener("change", (event) => event.target.files && listChosenFiles(uploadForm));
uploadForm?.addEventListener("submit", (event) => {
  event.preventDefault();
  upload(uploadForm);
});

document.addEventListener("input", (event) => {
  if (event.target.closest("form.editor")) onbeforeunload = (leaving) => leaving.preventDefault();
});
document.addEventListener("submit", (event) => {
  if (!event.target.matches("form.editor")) return;
  event.preventDefault();
  save(event.target, event.submitter);
});

document.addEventListener("selectionchange", quoteSelection);
setInterval(refreshProgress, 1500);
offerCopying(document);
