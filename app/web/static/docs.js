// The API reference at /docs: Swagger UI, given the page's key, prefix and colour scheme.

import { address, send } from "./api.js";
import { KEY_OPTION } from "./command.js";
import { byId, notify } from "./dom.js";
import { hasKey, keyHeaders } from "./key.js";

/** A plug-in whose curl line names the key's variable, where Swagger UI's would print the key. */
function discreetCurl({ React, fn }) {
  function curl({ request }) {
    const line = fn.requestSnippetGenerator_curl_bash(request.deleteIn(["headers", "Authorization"]));
    const authorized = hasKey() || request.hasIn(["headers", "Authorization"]);
    const text = authorized ? `${line} \\\n  ${KEY_OPTION}` : line;
    return React.createElement("pre", { className: "curl microlight" }, text);
  }
  return { components: { curl } };
}

const dark = matchMedia("(prefers-color-scheme: dark)");
dark.onchange = () => document.documentElement.classList.toggle("dark-mode", dark.matches);
dark.onchange();

try {
  const spec = await send({ route: "openapi.json" });
  SwaggerUIBundle({
    domNode: byId("reference"),
    // Only the browser knows which prefix a proxy has put the server under.
    spec: { ...spec, servers: [{ url: address(".").href.slice(0, -1) }] },
    plugins: [discreetCurl],
    requestInterceptor(request) {
      request.headers = { ...keyHeaders(), ...request.headers };
      return request;
    },
    tryItOutEnabled: true,
    defaultModelsExpandDepth: 0,
    validatorUrl: null,
  });
} catch (error) {
  notify(byId("docs-error"), error.message);
}
