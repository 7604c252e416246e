"""Runs shipped shaders with plain wgpu, knowing only what their headers say.

Reads a pickled list of (text, contents of each input) from stdin, and writes a list of outputs.
"""

import ctypes
import pickle
import re
import sys

import numpy as np

ctypes.CDLL(sys.argv[1])
import wgpu  # noqa: E402

USAGE = wgpu.BufferUsage
TYPES = {"u32": np.uint32, "f32": np.float32, "f64": np.float64}
ADAPTER = next(a for a in wgpu.gpu.enumerate_adapters_sync() if a.info["backend_type"] == "Vulkan")


def uniform(device, nbytes, lines):
    data = bytearray(int(nbytes))
    for offset, kind, values in re.findall(r"at byte (\d+), \S+ (\w+) = (.*)", lines):
        field = np.array(values.split(", "), float).astype(TYPES[kind]).tobytes()
        data[int(offset) : int(offset) + len(field)] = field
    return device.create_buffer_with_data(data=data, usage=USAGE.UNIFORM)


def follow(text, contents):
    header = text.partition("\n\n")[0]
    device = ADAPTER.request_device_sync(
        required_features=re.findall(r"ask for the feature ([\w-]+)", header),
        required_limits={k: int(v) for k, v in re.findall(r"the limit (\S+) = (\d+)", header)},
    )
    buffers, outputs = {}, []
    made = r"make (\w+): (\d+) bytes for .*?, (\w+)(?:.* a copy of (\w+))?"
    for name, nbytes, role, original in re.findall(made, header):
        usage = USAGE.STORAGE | USAGE.COPY_SRC | USAGE.COPY_DST
        buffers[name] = device.create_buffer(size=int(nbytes), usage=usage)
        if role == "input" or original:
            device.queue.write_buffer(buffers[name], 0, contents[original or name])
        elif role == "output":
            outputs.append(name)

    module = device.create_shader_module(code=text)
    encoder = device.create_command_encoder()
    for step in header.split("dispatch ")[1:]:
        entry, *grid = re.match(r"(\w+) on (\d+) x (\d+) x (\d+)", step).groups()
        entries = []
        for index, bound in re.findall(r"binding (\d+): (.*?)(?=binding|\Z)", step, re.DOTALL):
            is_uniform = re.match(r"a uniform of (\d+)", bound)
            buffer = (
                uniform(device, is_uniform[1], bound) if is_uniform else buffers[bound.split()[0]]
            )
            entries.append({"binding": int(index), "resource": {"buffer": buffer}})
        compute = {"module": module, "entry_point": entry}
        pipeline = device.create_compute_pipeline(layout="auto", compute=compute)
        group = device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)
        compute_pass = encoder.begin_compute_pass()
        compute_pass.set_pipeline(pipeline)
        compute_pass.set_bind_group(0, group)
        compute_pass.dispatch_workgroups(*map(int, grid))
        compute_pass.end()
    device.queue.submit([encoder.finish()])
    return {name: bytes(device.queue.read_buffer(buffers[name])) for name in outputs}


pickle.dump([follow(*task) for task in pickle.load(sys.stdin.buffer)], sys.stdout.buffer)
