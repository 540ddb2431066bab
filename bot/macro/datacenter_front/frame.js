// Runs in the Confluence page: fits the frame before it to its content, passes on the theme, and keeps the sign-in.
// Installed user macros pin this file by its digest. After any change they do without it until they are pasted anew.
{
  const KEPT = "storytrace-session";
  const frame = document.currentScript.previousElementSibling;
  const bot = new URL(frame.src).origin;
  let greeted = false;

  const greet = () => {
    // Someone else may have logged in to Confluence in this tab since.
    const viewer = document.querySelector('meta[name="ajs-remote-user-key"]')?.content;
    const kept = JSON.parse(sessionStorage.getItem(KEPT));
    const session = viewer && kept?.user === viewer ? kept : null;
    if (!session) sessionStorage.removeItem(KEPT);
    frame.contentWindow?.postMessage({ colorScheme: getComputedStyle(frame).colorScheme, session }, bot);
  };

  addEventListener("message", ({ origin, source, data }) => {
    if (origin !== bot || source !== frame.contentWindow) return;
    if ("session" in data) sessionStorage.setItem(KEPT, JSON.stringify(data.session));
    if ("height" in data) frame.height = Number(data.height);
    if (!greeted) greet();
    greeted = true;
  });
  new MutationObserver(greet).observe(document.documentElement, { attributes: true });
  greet(); // in case the frame was ready first
}
