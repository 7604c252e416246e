// Usage: node translate.mjs NAGA_MODULE
// For each line of JSON, {source, target}, it writes {text} or {error}.
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

const { translate } = await import(pathToFileURL(process.argv[2]));

const TARGETS = {
  dxc: { to: "hlsl", options: { shaderModel: "6_0" } },
  fxc: { to: "hlsl", options: { shaderModel: "5_1" } },
  metal: { to: "msl", options: { langVersion: [2, 2] } },
};

for await (const line of createInterface({ input: process.stdin })) {
  const { source, target } = JSON.parse(line);
  try {
    const text = translate({ from: "wgsl", source, ...TARGETS[target] });
    console.log(JSON.stringify({ text }));
  } catch (error) {
    console.log(JSON.stringify({ error: error.formatted ?? String(error) }));
  }
}
