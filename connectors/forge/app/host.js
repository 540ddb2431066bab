// The front end's transport on Cloud. Forge adds the user's identity and the page id to each request.
import { invokeRemote, router, view } from "./bridge.js";

view.theme.enable();

export async function send(method, path, body) {
  return invokeRemote({ path: `/macro/api/${path}`, method, ...(body && { body }) }).catch(() => ({}));
}

// Forge's iframe sandbox blocks window.open.
export const openLink = (url) => router.open(url);
