// Times wgsl_reflect's detectRaces. Reads {module, shader, groups, src, outputs, repeats} on stdin.
import { readFileSync } from "node:fs";

const job = JSON.parse(readFileSync(0, "utf-8"));
const { detectRaces } = await import(job.module);
const seconds = [];
let dst, found;
for (let repeat = 0; repeat < job.repeats; repeat++) {
  dst = new Uint32Array(job.outputs);
  const bindings = { 0: { 0: Uint32Array.from(job.src), 1: dst } };
  const [started, used] = [performance.now(), process.cpuUsage()];
  found = detectRaces(job.shader, "main", [job.groups, 1, 1], bindings);
  // The lesser of the two leaves out both other processes and Node's helper threads.
  const { user, system } = process.cpuUsage(used);
  seconds.push(Math.min((performance.now() - started) / 1e3, (user + system) / 1e6));
}
console.log(JSON.stringify({ seconds, dst: [...dst], races: found.races.length, errors: found.errors }));
