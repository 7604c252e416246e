// Compiles a pipeline. Its twin is devices/wgpu/pipelines.py.

// Throws an Error with the compiler's message.
export async function compilePipeline(device, { wgsl, entry, layouts, immediate_bytes }) {
  device.pushErrorScope("validation");
  const module = device.createShaderModule({ code: wgsl });
  const groups = Math.max(0, ...layouts.map((layout) => layout.group + 1));
  const groupLayouts = Array.from({ length: groups }, (_, group) => device.createBindGroupLayout({
    entries: layouts.filter((layout) => layout.group === group).map(layoutEntry),
  }));
  const layout = device.createPipelineLayout({
    bindGroupLayouts: groupLayouts,
    immediateSize: immediate_bytes,
  });
  const error = await device.popErrorScope();
  if (error) throw new Error((await complaints(module, wgsl)) || error.message);
  const compute = { module, entryPoint: entry };
  const handle = await device.createComputePipelineAsync({ layout, compute });
  return { handle, groupLayouts, layouts };
}

// Each browser words its message in its own way, but all give the places as data.
async function complaints(module, wgsl) {
  const { messages } = await module.getCompilationInfo();
  if (!messages.some(({ type }) => type === "error")) return "";
  const lines = wgsl.split("\n");
  return messages
    .filter(({ type }) => type !== "warning")
    .map(({ type, message, lineNum, linePos }) => {
      const said = `${type === "info" ? "note" : type}: ${message}`;
      return lineNum ? `wgsl:${lineNum}:${linePos} ${said}\n${lines[lineNum - 1] ?? ""}` : said;
    })
    .join("\n");
}

function layoutEntry({ binding, kind, type, dimension, format }) {
  const details = {
    buffer: { type },
    sampler: { type },
    texture: { sampleType: type, viewDimension: dimension },
    storageTexture: { access: type, format, viewDimension: dimension },
  };
  return { binding, visibility: GPUShaderStage.COMPUTE, [kind]: details[kind] };
}
