// Answers and progress, in this browser's local storage.
//
// Every sitting at an editor writes a version of its own, under a key that no other tab knows. So nothing overwrites
// what was typed, and the answer is simply the version that was written last.
const PREFIX = `paper2kernel ${new URL("..", import.meta.url).pathname} `; // one host may serve several sites

/** The stored pairs whose key starts with these words, with the rest of the key. A browser may forbid storage. */
function under(...words) {
  const prefix = `${PREFIX}${words.join(" ")} `;
  try {
    return Object.entries(localStorage).flatMap(([key, text]) =>
      key.startsWith(prefix) ? [[key.slice(prefix.length), text]] : [],
    );
  } catch {
    return [];
  }
}

/** Whether it was kept. */
function keep(words, text) {
  try {
    localStorage.setItem(PREFIX + words.join(" "), text);
    return true;
  } catch {
    return false;
  }
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

/** The newest first. */
export function versions(name) {
  const all = under("version", name).map(([id, text]) => ({ ...parsed(text), id }));
  return all.filter(({ text }) => typeof text === "string").sort((a, b) => b.time - a.time);
}

export const newVersion = () => crypto.getRandomValues(new Uint32Array(2)).join("-");

export function save(name, id, text) {
  const time = Math.max(Date.now(), (versions(name)[0]?.time ?? 0) + 1); // also if the clock was set back
  return keep(["version", name, id], JSON.stringify({ time, text }));
}

export const discard = (name, id) => localStorage.removeItem(`${PREFIX}version ${name} ${id}`);

/** The fields of paper2kernel-progress.json, and `passed_text`: the answer that has the digest `passed`. */
export const progress = (name) => Object.fromEntries(under("progress", name).map(([key, text]) => [key, parsed(text)]));

export function record(name, fields) {
  for (const [field, value] of Object.entries(fields)) keep(["progress", name, field], JSON.stringify(value));
  dispatchEvent(new Event("storage")); // the browser tells only the other tabs
}

/** In the words of `paper2kernel exercise`. */
export function status(name) {
  const [answer, { passed_text }] = [versions(name)[0], progress(name)];
  if (passed_text === undefined) return answer ? "started" : "";
  return answer && answer.text !== passed_text ? "edited since it passed" : "passed";
}

/** The files that `paper2kernel exercise` reads, by their paths, and every earlier version beside them. */
export function files() {
  const keys = [...under("version"), ...under("progress")].map(([key]) => key.split(" ")[0]);
  const [exercises, result] = [{}, {}];
  for (const name of new Set(keys.filter((key) => !key.includes(".")))) { // a theorem's id has dots
    const { passed_text, ...entry } = progress(name);
    exercises[name] = entry;
    versions(name).forEach(({ text }, age) => {
      result[age ? `answers/earlier/${name}-${age}.py` : `answers/${name}.py`] = text;
    });
  }
  result["answers/paper2kernel-progress.json"] = `${JSON.stringify({ format: 1, exercises }, null, 1)}\n`;
  return result;
}
