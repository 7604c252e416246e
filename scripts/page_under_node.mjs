// Runs the page's own device code under Node, on npm's `webgpu`, for scripts/page_benchmark.py.
// Usage: node page_under_node.mjs DAWN.NODE exact|rounded ... ADDRESS

import { createRequire } from "node:module";

import { Link } from "../portbench/devices/browser/page/link.mjs";
import { describeGpu, DeviceWorker } from "../portbench/devices/browser/page/worker.mjs";

const [library, timestamps] = process.argv.slice(2);
const address = new URL(process.argv.at(-1));

const { create, globals } = createRequire(import.meta.url)(library);
Object.assign(globalThis, globals);
// This toggle is what rounds timestamps in Chrome.
const action = timestamps === "rounded" ? "enable" : "disable";
const backend = process.platform === "linux" ? ["backend=vulkan"] : [];
const webgpu = create([...backend, `${action}-dawn-features=timestamp_quantization`]);

const link = new Link(address, { Origin: address.origin });
const worker = new DeviceWorker(webgpu);
await link.join({ agent: `Node.js/${process.versions.node}`, gpu: await describeGpu(webgpu) });
await Promise.race([
  link.follow(() => false, () => {}),
  link.serve((messages, bytes) => worker.answer(messages, bytes)),
]);
process.exit();
