// Data Center transport: calls the bot's API directly, with a session obtained from a sign-in pop-up.
const POPUP_POLL_MS = 400;
const pageId = new URLSearchParams(location.search).get("page") ?? "";

let session = null;
let pendingSignIn = null;
let parentOrigin = ""; // set by the first message from frame.js in the parent page

// A cross-site iframe may be denied storage, so the parent page stores the session across navigations.
function storeSession(newSession) {
  session = newSession;
  if (parentOrigin) parent.postMessage({ session }, parentOrigin);
}

function signIn() {
  const popup = window.open("sign-in", "_blank", "popup,width=640,height=720");
  if (!popup) return Promise.reject(new Error("Allow the pop-up in which you sign in to Confluence, then try again."));
  const listenerController = new AbortController();
  let pollTimer;
  return new Promise((resolve, reject) => {
    const handleMessage = ({ origin, source, data }) => {
      if (origin !== location.origin || source !== popup) return;
      popup.close();
      if (data.error) return reject(new Error(data.error));
      storeSession({ bearer: data.bearer, user: data.user, ends: Date.now() + data.seconds * 1000 });
      resolve();
    };
    addEventListener("message", handleMessage, { signal: listenerController.signal });
    pollTimer = setInterval(() => popup.closed && reject(new Error("The sign-in window was closed.")), POPUP_POLL_MS);
  }).finally(() => {
    listenerController.abort();
    clearInterval(pollTimer);
  });
}

export async function send(method, path, body) {
  if (!(session?.ends > Date.now())) await (pendingSignIn ??= signIn().finally(() => (pendingSignIn = null)));
  try {
    const response = await fetch(`api/${path}?page=${encodeURIComponent(pageId)}`, {
      method,
      headers: { Authorization: `Bearer ${session.bearer}`, "Content-Type": "application/json" },
      body: body && JSON.stringify(body),
    });
    if (response.status === 401) storeSession(null);
    return { status: response.status, body: await response.json() };
  } catch {
    return {};
  }
}

export const openLink = (url) => window.open(url, "_blank", "noopener");

// Only Confluence may frame this page, and the height is not sensitive.
const postHeight = () => parent.postMessage({ height: Math.ceil(document.body.getBoundingClientRect().height) }, "*");
new ResizeObserver(postHeight).observe(document.body);

addEventListener("message", ({ origin, source, data }) => {
  if (source !== parent || !data?.colorScheme) return;
  parentOrigin = origin;
  session ??= data.session;
  document.documentElement.style.colorScheme = data.colorScheme;
  postHeight();
});
