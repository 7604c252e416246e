// Times runs as docs/method/timing.md says. Its twins in measure/ are calibration, clock, yardstick
// and warmer, whose constants are the `rules`. A browser's timestamps are in nanoseconds.

import { spanOf } from "./device.mjs";

const NANOSECOND = 1e-9;

export const total = (numbers) => numbers.reduce((sum, each) => sum + each, 0);

export function median(numbers) {
  const sorted = numbers.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

const repeated = (items, count) => Array(count).fill(items).flat();
const gcd = (a, b) => (b ? gcd(b, a % b) : a);

// Of each timed span. One whose start was never written is NaN.
function secondsOf(times) {
  return times.flatMap(({ ticks }) =>
    ticks.map(([begin, end]) => (begin ? Number(end - begin) * NANOSECOND : NaN)),
  );
}

export class Clock {
  device; // whichever is open
  #rules;
  #spinCall;
  #stamps = [];
  #heat = null;

  constructor({ rules, harness }) {
    this.#rules = rules;
    this.#spinCall = harness.spin;
  }

  // `history` outlasts a reload, as a phone stays hot. Software has no clock to watch.
  async calibrate(hasTimestamps, history) {
    const rules = this.#rules;
    await this.device.timesOf([[spanOf(this.#spin(1))]]);
    const probes = await this.#timed(spanOf(this.#spin(1), 1, hasTimestamps), rules.PROBES);
    this.waitSeconds = median(probes.map(({ wall }) => wall));
    this.note = await this.#crossCheck(hasTimestamps);
    this.timer = this.note ? "wall" : "timestamps";
    const [first] = this.#stamps;
    const step = Math.abs(
      Number(this.#stamps.reduce((found, each) => gcd(each - first, found), 0n)),
    );
    this.stepNs = !this.note && step * NANOSECOND > rules.COARSE_SECONDS ? step : null;
    this.#heat = history && (history[this.timer] ??= { best: null, failures: 0 });
    if (this.#heat) await this.#beginWatching();
  }

  async #beginWatching() {
    const heat = this.#heat;
    if (heat.best === null) {
      // Or the clock of an idle GPU would pass for its best.
      for (let loads = 0; loads < this.#rules.WAKING_LOADS; loads++)
        this.#isHeld((await this.#load())[1]);
    } else if (heat.failures && this.#isHeld((await this.#load())[1])) heat.failures = 0;
  }

  async #crossCheck(hasTimestamps) {
    const rules = this.#rules;
    const least = Math.max(rules.CROSS_CHECK_SECONDS, rules.CROSS_CHECK_WAITS * this.waitSeconds);
    for (let runs = 1, tries = 0; ;) {
      const times = await this.#timed(spanOf(this.#spin(rules.SPIN_STEPS), runs, hasTimestamps), 1);
      const [seconds, { wall }] = [secondsOf(times)[0] || 0, times[0]];
      this.spinSeconds = Math.max(wall / runs, 1e-6);
      if (wall < Math.min(least, rules.LONGEST_SAMPLE_SECONDS) && runs < rules.CROSS_CHECK_RUNS)
        runs *= 2;
      else if (!hasTimestamps) return "the adapter has no timestamp queries";
      else if (
        seconds / wall >= rules.LEAST_SHARE_OF_WALL &&
        seconds / wall <= rules.MOST_SHARE_OF_WALL
      )
        return null;
      else if (++tries === rules.CROSS_CHECK_TRIES) {
        const [stamped, waited] = [seconds, wall].map((each) => (each * 1e3).toFixed(1));
        return `timestamps gave ${stamped} ms where the wall clock gave ${waited}`;
      }
    }
  }

  // Steps of arithmetic a second, with the whole GPU busy.
  async speed() {
    const groups = this.#rules.WIDE_SPIN_GROUPS;
    const least = Math.max(this.#rules.WALL_SAMPLE_SECONDS, 2 * this.waitSeconds);
    for (let steps = 64; ; steps *= 2) {
      const times = await this.#timed(spanOf(this.#spin(steps, groups), 1, !this.note), 1);
      const seconds = secondsOf(times)[0] || times[0].wall;
      if (seconds > least || steps > 2 ** 22) return (64 * groups * steps) / seconds;
    }
  }

  // How long a sample has to be for this clock to resolve it.
  sampleSeconds(wanted, { between, parts }) {
    const rules = this.#rules;
    if (this.note) return Math.max(wanted, this.#wallSampleSeconds);
    const steps =
      between.length || parts.length ? rules.STEPS_IN_A_SAMPLE_OF_SPANS : rules.STEPS_IN_A_SAMPLE;
    return Math.max(wanted, steps * this.#stepSeconds);
  }

  mostIterations(program) {
    const rules = this.#rules;
    const spans = this.stepNs ? rules.MOST_ROUNDED_SPANS : rules.MOST_SPANS;
    if (program.parts.length) return Math.max(Math.floor(spans / program.parts.length), 1);
    const [one, two] = [1, 2].map((runs) => passesIn(withResets(program, runs)));
    const fitting = two > one ? Math.floor((rules.MOST_PASSES - one) / (two - one)) + 1 : Infinity;
    let most = this.note || this.stepNs ? rules.MOST_IN_A_LONG_SAMPLE : rules.MOST_ITERATIONS;
    if (program.between.length && !this.note) most = spans;
    return Math.max(Math.min(most, fitting), 1);
  }

  // Takes `count` samples of `iterations` runs each, in one batch. Whatever becomes of its times,
  // every batch is judged.
  async sample(round) {
    const by = (timer) =>
      timer === "wall" && !round.program.parts.length
        ? this.#byWall(round)
        : this.#bySpans(round, timer);
    const once = async () => (await by(this.timer)) ?? by("wall");
    const timing = await once();
    return !timing.held && (await this.#restoreClock()) ? once() : timing;
  }

  // A sample is the sum of its timed spans, which in a recording are named parts. By the wall
  // clock, each is a submit. Null if the timestamps cannot be true.
  async #bySpans(round, timer) {
    const { program, lead, iterations, count } = round;
    const untimed = (commands) => this.device.spansOf(commands);
    const parts = program.parts.flatMap(([name, commands]) =>
      name ? [spanOf(commands, 1, true)] : untimed(commands),
    );
    const run = parts.length ? parts : [runsOf(program, 1, true)];
    const sample =
      parts.length || program.between.length
        ? repeated([...untimed(program.between), ...run], iterations)
        : [runsOf(program, iterations, true)];
    const spans = [...untimed(lead), ...repeated(sample, count)];
    const isWall = timer === "wall";
    const taken = await this.#take(
      round,
      isWall ? spans.map(({ commands }) => [spanOf(commands)]) : this.#submits(spans),
    );
    const walls = taken.times.map(({ wall }) => Math.max(wall, 1e-6));
    const seconds = isWall ? walls.filter((_, at) => spans[at].timed) : secondsOf(taken.times);
    const bySample = packed(seconds, () => 1, seconds.length / count);
    const samples = bySample.map((some) => total(some) / iterations);
    // A run that is shorter than a rounded timestamp's step mostly reads as nothing.
    const isPositive = seconds.every((one) => (this.stepNs || parts.length ? one >= 0 : one > 0));
    const roundings = parts.length ? seconds.length : walls.length;
    const most = total(walls) * this.#rules.MOST_SHARE_OF_WALL + roundings * this.#stepSeconds;
    if (!isPositive || !samples.every(Boolean) || total(seconds) > most) return null;
    const wall = total(walls) / (count * iterations);
    return { ...taken, timer, samples, wall, parts: sharesOf(program, bySample, iterations) };
  }

  // Resets cannot be left out of a submit, so a submit of the resets alone is subtracted.
  async #byWall(round) {
    const { program, iterations, count } = round;
    const control = program.between.length ? [[spanOf(program.between, iterations)]] : [];
    const lead = this.#submits([spanOf(round.lead)]);
    const taken = await this.#take(round, [
      ...lead,
      ...repeated([...control, [withResets(program, iterations)]], count),
    ]);
    const walls = taken.times.slice(lead.length).map(({ wall }) => Math.max(wall, 1e-6));
    const resets = control.length ? Math.min(...walls.filter((_, at) => at % 2 === 0)) : 0;
    const samples = walls
      .filter((_, at) => !control.length || at % 2 === 1)
      .map((wall) => (wall > resets ? wall - resets : wall) / iterations);
    return { ...taken, timer: "wall", samples, wall: total(walls) / (count * iterations) };
  }

  async #take({ loaded, program }, timed) {
    const yardstick = this.#heat ? [this.#yardstick] : [];
    const batches = packed(
      [...yardstick, ...timed, ...yardstick, ...this.#submits([spanOf(loaded.compare)])],
      (submit) => submit.filter((span) => span.timed).length,
      this.#rules.MOST_TIMED_SPANS,
    );
    const { times, size } = await this.device.inFront(async () => {
      const done = [];
      for (const batch of batches) {
        const reads = batch === batches.at(-1) ? [...loaded.reads, ...program.reads] : [];
        done.push(await this.device.submit(batch, reads));
      }
      const size = await loaded.judge(program, done.at(-1).reads);
      return { times: done.flatMap((each) => each.times), size };
    });
    const held = !this.#heat || this.#isHeld(times[0], times[1 + timed.length]);
    return { times: times.slice(yardstick.length).slice(0, timed.length), size, held };
  }

  get #stepSeconds() {
    return (this.stepNs ?? 0) * NANOSECOND;
  }

  get #wallSampleSeconds() {
    const { WALL_SAMPLE_SECONDS, WAITS_IN_A_SAMPLE, LONGEST_SAMPLE_SECONDS } = this.#rules;
    return Math.min(
      Math.max(WALL_SAMPLE_SECONDS, WAITS_IN_A_SAMPLE * this.waitSeconds),
      LONGEST_SAMPLE_SECONDS,
    );
  }

  get #spins() {
    const least = this.note
      ? this.#wallSampleSeconds
      : this.#rules.STEPS_OF_THE_TIMER * this.#stepSeconds;
    return Math.max(1, Math.ceil(least / this.spinSeconds));
  }

  get #yardstick() {
    return [1, this.#spins].map((spins) =>
      spanOf(this.#spin(spins * this.#rules.SPIN_STEPS), 1, !this.note),
    );
  }

  #isHeld(...yardsticks) {
    const readings = yardsticks.map((times) => {
      const seconds = this.note
        ? times.wall / (this.#spins + 1)
        : secondsOf([times])[1] / this.#spins;
      return seconds > 0 ? seconds : Infinity;
    });
    this.#heat.best = Math.min(this.#heat.best ?? Infinity, ...readings);
    return Math.max(...readings) <= this.#heat.best * this.#rules.TOLERANCES[this.timer];
  }

  async #restoreClock() {
    const rules = this.#rules;
    if (this.#heat.failures >= rules.MOST_FAILURES) return false; // a hot GPU has no steady clock
    for (let spent = 0; spent < rules.PATIENCE_SECONDS;) {
      const times = await this.#load();
      if (this.#isHeld(times[1])) return true;
      spent += Math.max(total(times.map(({ wall }) => wall)), rules.LOAD_SECONDS);
    }
    this.#heat.failures++;
    return false;
  }

  // Keeps the GPU busy for a moment, and then takes the yardstick.
  #load() {
    const steps = (this.#rules.SPIN_STEPS * this.#rules.LOAD_SECONDS) / this.spinSeconds;
    return this.device.timesOf([[spanOf(this.#spin(steps))], this.#yardstick]);
  }

  #spin(steps, groups = this.#spinCall.groups[0]) {
    const contents = btoa(
      String.fromCharCode(...new Uint8Array(Uint32Array.of(steps, 0, 0, 0).buffer)),
    );
    const resources = this.#spinCall.resources.map((each) =>
      each.type === "uniform" ? { ...each, contents } : each,
    );
    return [{ ...this.#spinCall, resources, groups: [groups, 1, 1] }];
  }

  async #timed(span, count) {
    const times = await this.device.timesOf(Array(count).fill([span]));
    this.#stamps.push(...times.flatMap(({ ticks }) => ticks.flat()).filter(Boolean));
    return times;
  }

  // As few as the limit of passes allows.
  #submits(spans) {
    return packed(spans.filter(passesIn), passesIn, this.#rules.MOST_PASSES);
  }
}

// The seconds that one run spends in each named part, given those of each sample's spans.
function sharesOf({ parts }, bySample, iterations) {
  const names = parts.map(([name]) => name).filter(Boolean);
  const spentIn = (some, name) => total(some.filter((_, at) => names[at % names.length] === name));
  const share = (name) => median(bySample.map((some) => spentIn(some, name)));
  return Object.fromEntries([...new Set(names)].map((name) => [name, share(name) / iterations]));
}

// Cuts a list into stretches, each of whose sizes add up to `most` at most.
function packed(items, sizeOf, most) {
  const stretches = [];
  let room = -1;
  for (const item of items) {
    if (sizeOf(item) > room) {
      stretches.push([]);
      room = most;
    }
    stretches.at(-1).push(item);
    room -= sizeOf(item);
  }
  return stretches;
}

// Only passes take timestamps, so a copy at either end has a dispatch beside it.
function runsOf({ opening, run, closing }, runs, timed = false) {
  if (!opening.length && !closing.length) return spanOf(run, runs, timed);
  return spanOf([...opening, ...repeated(run, runs), ...closing], 1, timed);
}

function withResets(program, runs) {
  if (!program.between.length) return runsOf(program, runs);
  return spanOf([...program.between, ...runsOf(program, 1).commands], runs);
}

// Neighbouring calls share a pass, and so do neighbouring copies and clears.
function passesIn({ commands, repeats }) {
  const areCalls = commands.map(({ type }) => type === "call");
  const once = areCalls.filter((isCall, at) => isCall !== areCalls[at - 1]).length;
  return once * repeats - (once && areCalls[0] === areCalls.at(-1) ? repeats - 1 : 0);
}
