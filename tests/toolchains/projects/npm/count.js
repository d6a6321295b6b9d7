// Posts its arguments to a server of its own, which counts them.
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { count } from "words";

const server = createServer(async (request, response) =>
  response.end(`${count(await text(request))} words`),
);
await once(server.listen(0, "localhost"), "listening");
const response = await fetch(`http://localhost:${server.address().port}`, {
  method: "POST",
  body: process.argv.slice(2).join(" "),
});
console.log(await response.text());
server.close();
