// Reads what tests/pack/test_twins.py asks of the page's modules, and prints their answer.

import { text } from "node:stream/consumers";

import { describeAdapter } from "../../portbench/pack/page/adapter.mjs";
import { Clock } from "../../portbench/pack/page/clock.mjs";
import { Arrays } from "../../portbench/pack/page/contents.mjs";
import { judgeProbes } from "../../portbench/pack/page/probe.mjs";
import { rowsOf } from "../../portbench/pack/page/summary.mjs";

const {
  rules,
  blobs,
  problems = [],
  pages = [],
  probes = [],
  races = [],
  clocks = [],
} = JSON.parse(await text(process.stdin));

async function make({ inputs, bounds }) {
  const arrays = new Arrays(rules, (name) => blobs[name]);
  for (const { contents } of [...Object.values(inputs), ...bounds])
    await arrays.made(contents, inputs);
  return "made";
}

// A step of the spin takes 7 ns, or five times that until the GPU has had `asleep` seconds of work.
async function heatAfterAStart({ asleep, history }) {
  let now = 1;
  const run = ({ commands: [{ resources }], repeats }) => {
    const steps = Buffer.from(resources[0].contents, "base64").readUInt32LE();
    const begin = now;
    now += (1999 + 7 * steps) * repeats * (now < asleep * 1e9 ? 5 : 1);
    return [begin, now].map(BigInt);
  };
  const timesOf = async (submits) =>
    submits.map((submit) => {
      const [begin, ticks] = [now, submit.map(run)];
      return { wall: (now - begin) * 1e-9, ticks: ticks.filter((_, at) => submit[at].timed) };
    });
  const spin = { groups: [1, 1, 1], resources: [{ type: "uniform" }] };
  const clock = Object.assign(new Clock({ rules, harness: { spin } }), { device: { timesOf } });
  await clock.calibrate(true, history);
  return history.timestamps;
}

console.log(
  JSON.stringify([
    ...(await Promise.all(problems.map((each) => make(each).catch((error) => error.message)))),
    ...pages.map((page) => describeAdapter(page, "", rules)),
    ...probes.map((seen) => judgeProbes([seen], rules)),
    ...races.map((cases) => rowsOf({ cases }, rules).at(-1).is_close),
    ...(await Promise.all(clocks.map(heatAfterAStart))),
  ]),
);
