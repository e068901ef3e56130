// Python, and paper2kernel's own grader on it. Each library is fetched when a check first needs it.
const LIBRARIES = { numpy: ["numpy"], kernel: ["numpy"], proof: ["numpy", "mpmath", "sympy", "z3_solver"] };
LIBRARIES.theorem = LIBRARIES.proof;
const SIGINT = 2;

const here = (path) => new URL(path, import.meta.url).href;
const installed = new Set();
let python, sizes;

// Pyodide fetches its own parts, so the count of bytes is kept where every download passes.
const progress = { loaded: 0, total: 0 };
const plainFetch = fetch;
self.fetch = async (address, options) => {
  const response = await plainFetch(address, options).catch((error) => ({ statusText: error.message }));
  if (!response.ok) return new Promise(() => notLoaded(`${address}: ${response.statusText || response.status}`));
  const counter = new TransformStream({
    transform(chunk, stream) {
      progress.loaded += chunk.length;
      postMessage(progress.loaded < progress.total ? progress : { stage: "Starting Python…" });
      stream.enqueue(chunk);
    },
  });
  response.body.pipeTo(counter.writable).catch(notLoaded);
  return new Response(counter.readable, response);
};
const bytes = async (path) => new Uint8Array(await (await fetch(here(path), { cache: "no-cache" })).arrayBuffer());

async function start() {
  const { loadPyodide } = await import("./pyodide/pyodide.mjs");
  return loadPyodide({ indexURL: here("pyodide/"), stdin: () => null, stdout() {}, stderr() {} });
}

async function install(kind) {
  sizes ??= await (await plainFetch(here("sizes.json"), { cache: "no-cache" })).json();
  const isNeeded = (path) => path === "project.zip" || LIBRARIES[kind].some((name) => path.startsWith(`wheels/${name}-`));
  const archives = Object.keys(sizes).filter((path) => isNeeded(path) && !installed.has(path));
  const own = python ? [] : Object.keys(sizes).filter((path) => /^pyodide\/.*(wasm|zip|lock\.json)$/.test(path));
  Object.assign(progress, { loaded: 0, total: [...archives, ...own].reduce((sum, path) => sum + sizes[path], 0) });
  const [ready, ...contents] = await Promise.all([python ?? start(), ...archives.map(bytes)]);
  python = ready;
  archives.forEach((path, index) => {
    python.unpackArchive(contents[index], "zip", { extractDir: python.pyimport("site").getsitepackages().get(0) });
    installed.add(path);
  });
  python.pyimport("importlib").invalidate_caches();
}

// Python looks for a signal in this "buffer" every few instructions. A shared one would need headers from the server.
let deadline = Infinity;
let looks = 0;
const alarm = {
  get 0() {
    if (++looks % 256 || performance.now() < deadline) return 0; // the clock is slow to read
    deadline = Infinity;
    return SIGINT;
  },
  set 0(_) {},
};

// The page then ends this worker. Left to itself, Pyodide would wait for ever for a part that did not arrive.
const notLoaded = (error) => {
  const report = `Python could not be loaded. Check your connection, and try again.\n${error}`;
  postMessage({ failure: { finding: "not run", report } });
};

onmessage = async ({ data: { kind, name, text, seconds } }) => {
  try {
    await install(kind);
  } catch (error) {
    return notLoaded(error);
  }
  const startClock = () => {
    deadline = performance.now() + 1000 * seconds;
    python.setInterruptBuffer(alarm);
    postMessage({ stage: "Checking…", clockStarted: true });
  };
  try {
    const { check } = python.pyimport("paper2kernel.exercise.in_page");
    postMessage({ verdict: JSON.parse(check(kind, name, text.toWellFormed(), seconds, startClock)) });
  } catch (error) {
    const report = `The Python that ran your answer ended early.\n${String(error.message ?? error).slice(-1500)}`;
    postMessage({ failure: { finding: "crash", report } });
  }
  python.setInterruptBuffer();
};
