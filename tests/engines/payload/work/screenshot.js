// Serves a page on localhost, clicks its button in Chromium, and saves a screenshot.
const http = require("node:http");
const { chromium } = require("playwright-core");

const html = `<button onclick="document.body.style.background = 'lime'">Go</button>`;
const server = http.createServer((_, reply) => reply.setHeader("content-type", "text/html").end(html));

server.listen(0, "127.0.0.1", async () => {
  const browser = await chromium.launch({ executablePath: "/usr/bin/chromium" });
  const page = await browser.newPage({ viewport: { width: 320, height: 200 } });
  page.setDefaultTimeout(150_000);
  await page.goto(`http://localhost:${server.address().port}/`);
  await page.click("button");
  await page.screenshot({ path: process.argv[2] });
  await browser.close();
  server.close();
});
