import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/** A webhook. `answer()` may give a status and headers to refuse a request with. */
export async function startReceiver(answer = () => undefined) {
  const taken = [];
  const server = createServer(async (request, response) => {
    const body = await json(request);
    const refusal = answer(request);
    if (!refusal) taken.push(body);
    response.writeHead(...(refusal ?? [200])).end("ok");
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return { taken, url: `http://127.0.0.1:${server.address().port}/services/T0/s3cr3tpath` };
}
