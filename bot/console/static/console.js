// Progressive enhancement: every page works without this file.

const RELOAD_INTERVAL_MS = 4000;

// Replace only the result element, so that the file inputs keep their selection.
async function runTool(event) {
  event.preventDefault();
  const form = event.target;
  const [button, status] = [form.querySelector("button"), form.querySelector("[role=status]")];
  const fields = new FormData(form);
  const totalBytes = [...fields.values()].reduce((sum, value) => sum + (value.size ?? 0), 0);
  if (totalBytes > Number(form.dataset.maxBytes)) return showError(form.dataset.tooLarge);

  button.disabled = true;
  status.textContent = "Working…";
  try {
    const response = await fetch(form.action, { method: "POST", body: fields });
    if (response.redirected) return location.reload(); // the session has expired
    const result = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("result");
    if (result) showResult(...result.children);
    else showError(`The server answered ${response.status}. A proxy in front of the bot may limit size or time.`);
  } catch {
    showError("The bot could not be reached, or a file has changed since you chose it. Choose it again and retry.");
  } finally {
    button.disabled = false;
    status.textContent = "";
  }
}

function showResult(...elements) {
  const result = document.getElementById("result");
  result.replaceChildren(...elements);
  result.focus();
}

function showError(text) {
  showResult(Object.assign(document.createElement("p"), { className: "notice bad", role: "alert", textContent: text }));
}

document.querySelector("form[data-tool]")?.addEventListener("submit", runTool);

// Reload only while no element has focus and the page is not scrolled.
if (document.querySelector("[data-reload]")) {
  setInterval(() => document.activeElement === document.body && !scrollY && location.reload(), RELOAD_INTERVAL_MS);
}

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  }
});
