// `npm run build` bundles this into static/bridge.js. The rest of the front end needs no build step.
export { invokeRemote, router, view } from "@forge/bridge";
