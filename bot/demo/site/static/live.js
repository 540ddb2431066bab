// Polls the page and updates the data-live elements, so that the bot's comments and edits appear without a reload.
const POLL_INTERVAL_MS = 1000;
const htmlByElement = new Map([...document.querySelectorAll("[data-live]")].map((node) => [node, node.innerHTML]));

async function refreshElements() {
  const response = await fetch(location.href);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const [element, html] of htmlByElement) {
    const newHtml = page.getElementById(element.id)?.innerHTML ?? html;
    if (newHtml !== html && !element.open) {  // an open form may contain unsaved input
      element.innerHTML = newHtml;
      htmlByElement.set(element, newHtml);
    }
  }
}

async function pollForUpdates() {
  if (!document.hidden) await refreshElements().catch(() => {});  // the demo may have been stopped
  setTimeout(pollForUpdates, POLL_INTERVAL_MS);
}

if (htmlByElement.size) setTimeout(pollForUpdates, POLL_INTERVAL_MS);
