// Reads server-sent events with fetch, since EventSource cannot send a token.

import { request } from "./api.js";

// bootd sends a comment every 15 s, so a longer silence is a dead link.
const SILENCE_MS = 40_000;

// events yields {name, data} until the stream ends, fails or falls silent. It calls
// alive at each word from bootd, even one that is no event.
export async function* events(signal, alive) {
  const silence = new AbortController();
  let watchdog;
  const heard = () => {
    clearTimeout(watchdog);
    watchdog = setTimeout(() => silence.abort(), SILENCE_MS);
  };

  try {
    heard();
    const response = await request("GET", "/events", { signal: AbortSignal.any([signal, silence.signal]) });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let chunk; !(chunk = await reader.read()).done; heard()) {
      alive();
      const blocks = (rest + chunk.value).split("\n\n");
      rest = blocks.pop();
      for (const block of blocks) {
        const lines = block.split("\n");
        const field = (name) => lines.filter((line) => line.startsWith(`${name}:`)).map((line) => line.slice(name.length + 1).trim()).join("\n");
        if (field("data")) yield { name: field("event"), data: JSON.parse(field("data")) };
      }
    }
  } finally {
    clearTimeout(watchdog);
    silence.abort();
  }
}
