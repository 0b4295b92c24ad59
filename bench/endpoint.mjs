// A bulk endpoint that only acknowledges and counts. GET /tally gives the counts; DELETE clears them.
import { createServer } from "node:http";

let tally = { documents: 0, bytes: 0 };

const server = createServer((request, response) => {
  let [lines, bytes] = [0, 0];
  request.on("data", (chunk) => {
    bytes += chunk.length;
    for (let at = chunk.indexOf(10); at >= 0; at = chunk.indexOf(10, at + 1)) lines++;
  });
  request.on("end", () => {
    const isBulk = request.url.includes("_bulk");
    if (isBulk) tally = { documents: tally.documents + lines / 2, bytes: tally.bytes + bytes };
    if (request.method === "DELETE") tally = { documents: 0, bytes: 0 };
    const reply = isBulk
      ? { took: 1, errors: false, items: [] }
      : request.url === "/tally"
        ? tally
        : { version: { number: "8.19.0" } };
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(reply));
  });
});
// The benchmark is busy for minutes while it makes a load, and would not notice a closed connection.
server.keepAliveTimeout = 0;
server.listen(0, "127.0.0.1", () => process.send(server.address().port));
process.on("disconnect", () => process.exit());
