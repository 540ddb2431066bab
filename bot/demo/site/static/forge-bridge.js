// A fake of @forge/bridge and of Forge's script that resizes the iframe to its content.
const pageId = new URLSearchParams(location.search).get("page");

export async function invokeRemote(call) {
  const headers = { "Content-Type": "application/json" };
  return (await fetch(`../invoke/${pageId}`, { method: "POST", headers, body: JSON.stringify(call) })).json();
}

export const router = { open: async (url) => parent.open(url, "_blank", "noopener") };
export const view = { theme: { enable: async () => (document.documentElement.dataset.colorMode = "auto") } };

new ResizeObserver(() => {
  if (frameElement) frameElement.height = Math.ceil(document.body.getBoundingClientRect().height);
}).observe(document.body);
