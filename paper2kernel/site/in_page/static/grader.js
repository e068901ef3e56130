// The page's side of the worker. Checks take turns, and one that does not stop by itself loses its worker.
export const limits = {
  seconds: 30, // by the clock, with room for a phone
  secondsForATheorem: 600, // all that it rests on is checked too
  grace: 5, // for the worker to stop the answer, and say where it was
};

let worker = null;
let turn = Promise.resolve();

function run(request, tell, signal) {
  return new Promise((resolve) => {
    const seconds = request.kind === "theorem" ? limits.secondsForATheorem : limits.seconds;
    let timer;
    const finish = (verdict) => {
      clearTimeout(timer);
      signal.removeEventListener("abort", stop);
      resolve(verdict);
    };
    const kill = (finding, report) => {
      worker.terminate();
      worker = null;
      finish({ finding, report });
    };
    const stop = () => kill("stopped", "You stopped the check.");
    const overdue = () =>
      kill("out of time", `Your answer was stopped: it may use ${seconds} seconds. Look for a loop that never ends.`);

    worker ??= new Worker(new URL("worker.js", import.meta.url), { type: "module" });
    worker.onerror = () => kill("not run", "The grader could not be loaded. Check your connection, and try again.");
    worker.onmessage = ({ data }) => {
      if (data.verdict) finish(data.verdict);
      else if (data.failure) kill(data.failure.finding, data.failure.report);
      else tell(data);
      if (data.clockStarted) timer = setTimeout(overdue, 1000 * (seconds + limits.grace));
    };
    signal.addEventListener("abort", stop);
    tell({ stage: "Starting Python…" });
    worker.postMessage({ ...request, seconds });
  });
}

/** The verdict on `text`. `tell` hears of the progress, and `signal` stops it. */
export function grade(request, tell, signal) {
  tell({ stage: "Waiting for another check on this page…" });
  return new Promise((resolve) => {
    const withdraw = () => resolve({ finding: "stopped", report: "You stopped the check." });
    signal.addEventListener("abort", withdraw);
    turn = turn
      .then(() => signal.aborted || run(request, tell, signal).then(resolve))
      .catch((error) => resolve({ finding: "not run", report: `This browser cannot start the grader: ${error}` }));
  });
}
