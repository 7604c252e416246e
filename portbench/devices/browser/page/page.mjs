// Joins portbench, shows what is going on, and joins again after any trouble.

import { Link, Refused } from "./link.mjs";
import { describeGpu, DeviceWorker } from "./worker.mjs";

const GONE = 410; // portbench gave this tab up, and it may join again
const RETRY_MILLISECONDS = 2000;
const SLOW_START_MILLISECONDS = 5000;

const NO_WEBGPU = "Use a recent Chrome, Edge or Firefox, or Safari 26 or later. If this is one, "
  + "switch WebGPU on in its settings. The address must start with https, or be on localhost.";
const NO_ADAPTER = "This browser has WebGPU, but does not let pages use this GPU. Restart it, and "
  + "check that hardware acceleration is on. In Chrome, chrome://gpu gives the reason.";

const element = (id) => document.getElementById(id);
let link = null;
let timesHidden = 0;
let wakeLock = null;

function show(state, advice, isWorking = false) {
  element("state").textContent = state;
  element("advice").textContent = advice;
  element("work").hidden = !isWorking;
  document.title = `${state} - portbench`;
}

function showFacts(facts) {
  const make = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
  const pairs = Object.entries(facts).map(([name, fact]) => [make("dt", name), make("dd", fact)]);
  element("facts").replaceChildren(...pairs.flat());
}

// The bar is never left to animate by itself: drawing would compete with the kernels for the GPU.
function showProgress({ doing, done }) {
  const screen = wakeLock?.released === false
    ? "The screen stays on."
    : "Do not let the screen turn off.";
  const advice = `Keep this tab in front. ${screen}`;
  if (element("advice").textContent !== advice) show("Running", advice, true);
  if (element("doing").textContent !== doing) element("doing").textContent = doing;
  element("done").value = done;
}

async function keepAwake() {
  if (link?.tab && !document.hidden && wakeLock?.released !== false) {
    wakeLock = await navigator.wakeLock?.request("screen").catch(() => null);
  }
}

async function introduction(gpu) {
  const hints = await navigator.userAgentData
    ?.getHighEntropyValues(["fullVersionList", "model"])
    .catch(() => null);
  return {
    gpu,
    has_webgpu: Boolean(navigator.gpu),
    agent: navigator.userAgent,
    brands: hints?.fullVersionList,
    model: hints?.model,
    replaces: sessionStorage.getItem("tab"),
  };
}

// Returns when there is nothing more to do, and throws if the link fails.
async function work(worker) {
  const stuck = () => show("Waiting for the GPU", "If this lasts, restart the browser.");
  const slowStart = setTimeout(stuck, SLOW_START_MILLISECONDS);
  const gpu = await (navigator.gpu && describeGpu(navigator.gpu).catch(() => null));
  clearTimeout(slowStart);
  if (!gpu) {
    await link.join(await introduction(null)).catch(() => {}); // so that the terminal says it too
    if (navigator.gpu) return show("No GPU is offered", NO_ADAPTER);
    return show("No WebGPU here", NO_WEBGPU);
  }
  const { tab, facts } = await link.join(await introduction(gpu));
  sessionStorage.setItem("tab", tab);
  showFacts(facts);
  await keepAwake();
  showProgress({ doing: "", done: 0 });
  await Promise.race([
    link.follow(() => document.hidden, showProgress),
    link.serve(async (messages, bytes) => {
      const [wasHidden, timesBefore] = [document.hidden, timesHidden];
      const answer = await worker.answer(messages, bytes);
      return { ...answer, hidden: wasHidden || timesHidden > timesBefore };
    }),
  ]);
  show("Finished", "The results are in the terminal. You can close this tab.");
}

async function main() {
  for (;;) {
    const worker = new DeviceWorker(navigator.gpu);
    link = new Link(location.href);
    try {
      return await work(worker);
    } catch (error) {
      if (!(error instanceof Refused)) {
        if (location.hash === "#headless") return window.close(); // no one else would close it
        show("No link to portbench", "Trying again. If it has ended, you can close this tab.");
      } else if (error.status === GONE) {
        show("Joining again", error.message);
      } else {
        return show("Cannot join", error.message);
      }
    } finally {
      link.close();
      link = null;
      worker.close();
      wakeLock?.release();
    }
    await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
  }
}

document.addEventListener("visibilitychange", () => {
  if (document.hidden) timesHidden++;
  if (link?.tab) link.pulse(document.hidden).catch(() => {}); // a phone may freeze the tab next
  keepAwake();
});
window.addEventListener("pagehide", () => link?.tab && link.leave().catch(() => {}));
main();
