// Starts Swagger UI, and points it at wherever this page is served from.

/* global SwaggerUIBundle */

const root = new URL("..", location.href).href;

/**
 * The document names no server, since only the browser knows of a proxy's path prefix.
 * @param {(text: string) => unknown} update
 */
const withServer = (update) => (/** @type {string} */ text) =>
  update(JSON.stringify({ ...JSON.parse(text), servers: [{ url: root.slice(0, -1) }] }));

// @ts-expect-error: swagger-ui-bundle.js defines it.
SwaggerUIBundle({
  dom_id: "#reference",
  url: `${root}openapi.json`,
  plugins: [() => ({ statePlugins: { spec: { wrapActions: { updateSpec: withServer } } } })],
  deepLinking: true,
  tryItOutEnabled: true,
  // Otherwise the page sends the document's address to a validator on the internet.
  validatorUrl: "none",
});
