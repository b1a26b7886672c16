// @ts-check
// Follows one lesson in a browser. EventSource cannot send a token, so this reads with fetch.
// The page gets only the lesson's stream token: the program's own token stays on its server.

/** @import {StreamMessage} from "../docs/schemas/affectd.d.ts" */

/**
 * Yields the stream's messages, and resumes it whenever it breaks off, until the token is refused.
 * @param {URL} url
 * @param {string} token
 * @returns {AsyncGenerator<StreamMessage>}
 */
async function* messages(url, token) {
  let lastId = "0"; // from the beginning
  for (;;) {
    try {
      const reply = await fetch(url, { headers: { Authorization: `Bearer ${token}`, "Last-Event-ID": lastId } });
      if (reply.status === 401) return;
      if (!reply.ok || !reply.body) throw new Error(await reply.text());
      const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
      for (let rest = "", read = await reader.read(); !read.done; read = await reader.read()) {
        const blocks = (rest + read.value).split("\n\n");
        rest = blocks.pop() ?? "";
        for (const block of blocks) {
          const fields = Object.fromEntries([...block.matchAll(/^(\w+): ([^\n]*)/gm)].map((found) => found.slice(1)));
          lastId = fields.id ?? lastId;
          if (fields.data) yield { name: fields.event, data: JSON.parse(fields.data) };
        }
      }
    } catch (error) {
      console.warn(error);
    }
    await new Promise((done) => setTimeout(done, 1000));
  }
}

/** @param {string} selector @param {string} text */
const show = (selector, text) => document.querySelector(selector)?.replaceChildren(text);

// A real platform writes these into the page on its server.
const [, address, code, token] = location.hash.split("#");
if (!/^https?:/.test(address)) throw new Error("Open this page as lesson.html#PANEL#STREAM_TOKEN");
document.querySelector("iframe")?.setAttribute("src", `${address}#${code}`);

for await (const { name, data } of messages(new URL("/api/v1/events", address), token)) {
  if (name === "emotion" && !data.late) show("#state", data.data.state);
  if (name === "action" && !data.late) show("[role=status]", data.message);
  if (name === "ended") break;
}
show("[role=status]", "The lesson has ended.");

export {};
