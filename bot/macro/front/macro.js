// The macro's user interface. Each edition provides a host.js that implements the transport to the bot.
import { openLink, send } from "./host.js";

const INITIAL_POLL_INTERVAL_MS = 100; // without a model, most answers are ready by then
const MAX_POLL_INTERVAL_MS = 1500;
const MAX_POLL_FAILURES = 3;
const MAX_PREVIOUS_QUESTIONS = 5;

const [log, question, restart, testing, chapter, chapterError] =
  ["log", "question", "restart", "testing", "chapter", "chapter-error"].map((id) => document.getElementById(id));
const initialPlaceholder = question.placeholder;
let previousQuestions = [];

const cloneTemplate = (id) => document.getElementById(id).content.firstElementChild.cloneNode(true);
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function onSubmit(form, handle) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    handle();
  });
}

async function callApi(method, path, body) {
  const { status, body: answer } = await send(method, path, body);
  if (status < 300 && answer instanceof Object) return answer;
  const error = new Error(answer?.error ?? "Storytrace cannot be reached. Try again in a moment.");
  throw Object.assign(error, { status, isRetryable: !(status < 500) });
}

async function pollResult(id, progress) {
  let failureCount = 0;
  for (let ms = INITIAL_POLL_INTERVAL_MS; progress.isConnected; ms = Math.min(ms * 1.5, MAX_POLL_INTERVAL_MS)) {
    await sleep(ms);
    let result;
    try {
      result = await callApi("GET", `results/${id}`);
      failureCount = 0;
    } catch (error) {
      if (error.isRetryable && ++failureCount < MAX_POLL_FAILURES) continue;
      throw error;
    }
    if (result.state === "done") return result;
    if (result.state === "failed") throw new Error(result.status);
    // A screen reader announces every write, even of unchanged text.
    if (progress.textContent !== `${result.status}…`) progress.textContent = `${result.status}…`;
  }
  throw new Error("The topic was closed.");
}

function createErrorElement(error, retry) {
  const element = cloneTemplate("failure");
  element.querySelector("span").textContent = error.message;
  element.querySelector("button").hidden = error.status === 400; // a retry of the same input would fail again
  element.querySelector("button").addEventListener("click", () => {
    question.focus({ preventScroll: true }); // the focused button is about to be removed
    element.remove();
    retry();
  });
  return element;
}

async function runRequest(reply, path, body) {
  const progress = Object.assign(cloneTemplate("progress"), { textContent: "Sending…" });
  reply.replaceChildren(progress);
  try {
    const { id } = await callApi("POST", path, body);
    const result = await pollResult(id, progress);
    reply.innerHTML = result.html; // the server has escaped all user and model text
    for (const heading of reply.querySelectorAll("h3")) heading.setAttribute("aria-level", "4");
    if (result.files) reply.append(createDownloadForm(id, () => runRequest(reply, path, body)));
  } catch (error) {
    reply.replaceChildren(createErrorElement(error, () => runRequest(reply, path, body)));
  }
}

function addTurn(title, path, body) {
  const turn = cloneTemplate("turn");
  turn.querySelector(".asked").textContent = title;
  log.append(turn);
  restart.hidden = false;
  runRequest(turn.querySelector(".reply"), path, body);
}

function createDownloadForm(id, regenerate) {
  const form = cloneTemplate("download");
  onSubmit(form, async () => {
    form.nextElementSibling?.remove();
    try {
      const file = await callApi("GET", `results/${id}/files/${form.querySelector("select").value}`);
      saveFile(file);
      if (file.notes.length) form.after(Object.assign(document.createElement("p"), { textContent: file.notes.join(" ") }));
    } catch (error) {
      form.after(createErrorElement(error, error.isRetryable ? () => form.requestSubmit() : regenerate));
    }
  });
  return form;
}

function saveFile({ name, base64 }) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
}

async function listChapters() {
  chapterError.hidden = true;
  try {
    const { chapters } = await callApi("GET", "chapters");
    const selected = chapter.value;
    const options = chapters.map((path) => {
      const value = JSON.stringify(path);
      return new Option("\u2003".repeat(path.length - 1) + path.at(-1), value, false, value === selected);
    });
    chapter.replaceChildren(chapter.options[0], ...options);
  } catch (error) {
    Object.assign(chapterError, { textContent: error.message, hidden: false });
  }
}

onSubmit(document.forms.ask, () => {
  const text = question.value.trim();
  if (!text) return;
  const scope = document.forms.ask.elements.scope.value;
  addTurn(text, "questions", { question: text, scope, earlier: previousQuestions });
  previousQuestions = [...previousQuestions, text].slice(-MAX_PREVIOUS_QUESTIONS);
  Object.assign(question, { value: "", placeholder: "Ask a follow-up question" });
});

onSubmit(document.forms.scenarios, () => {
  const path = JSON.parse(chapter.value);
  addTurn(`Test scenarios: ${path.at(-1) ?? "the whole page"}`, "scenarios", { chapter: path });
});

// Listen to click, not toggle: only a user activation may open the sign-in pop-up.
testing.querySelector("summary").addEventListener("click", () => testing.open || listChapters());

restart.addEventListener("click", () => {
  previousQuestions = [];
  log.replaceChildren();
  restart.hidden = true;
  question.placeholder = initialPlaceholder;
  question.focus();
});

log.addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (!link) return;
  event.preventDefault();
  openLink(link.href);
});
