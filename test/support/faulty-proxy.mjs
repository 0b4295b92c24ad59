// Stands between sparktail and a real search server, only to inject faults.
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";

/** `fault(request)` may give `{status, body}` to answer with, or `{after(reply)}` to change or drop ("drop") the real reply. */
export async function faultyProxy(target, fault) {
  const server = createServer(async (request, response) => {
    try {
      const body = await buffer(request);
      const { method, url, headers } = request;
      const planned = (await fault({ method, url, body, headers, isBulk: url.startsWith("/_bulk") })) ?? {};
      let reply = planned;
      if (!planned.status) {
        const sent = planned.send ?? body;
        const real = await fetch(target + url, {
          method,
          body: sent.length > 0 ? sent : undefined,
          headers: { "content-type": "application/json" },
        });
        reply = { status: real.status, body: await real.json() };
        if (planned.after?.(reply) === "drop") return response.destroy();
      }
      response
        .writeHead(reply.status, { "content-type": "application/json" })
        .end(reply.body && JSON.stringify(reply.body));
    } catch {
      // The client was killed, or the real server is restarting.
      response.destroy();
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { url: `http://127.0.0.1:${server.address().port}`, close: () => server.close().closeAllConnections() };
}
