"""The buffers of one problem, kept on the device across rivals, and their verification there."""

import struct
from collections.abc import Mapping

import numpy as np
import wgpu

from portbench.devices.wgpu.device import Call, Device, harness_shader
from portbench.model.job import NUMPY_TYPES, POISON, Buffer, DType, Output, element_bytes
from portbench.model.kernel import ceil_div, fold
from portbench.model.reference import Array, Mismatch, Part

_ELEMENTS_PER_GROUP = 64 * 16  # as in fill.wgsl and compare.wgsl
_NO_INDEX = 0xFFFFFFFF


class Slot:
    """One buffer, with what it takes to reset and to check it."""

    def __init__(self, device: Device, spec: Buffer) -> None:
        self._device = device
        self.spec = spec
        self.live = device.buffer(spec.nbytes)
        self._parts: dict[Part, wgpu.GPUBuffer] = {}

    def write(self, part: Part, offset: int, data: bytes) -> None:
        if part == "data" and not self.spec.checked:
            target = self.live
        else:
            if part not in self._parts:
                self._parts[part] = self._device.buffer(self.spec.nbytes)
            target = self._parts[part]
        self._device.write(target, offset, data)

    def keep_original(self) -> None:
        """Call before a job may write to an input, so that its rivals get the input as it was."""
        if self.spec.start == "data" and "data" not in self._parts:
            self._parts["data"] = self._device.buffer(self.spec.nbytes)
            encoder = self._device.raw.create_command_encoder()
            encoder.copy_buffer_to_buffer(self.live, 0, self._parts["data"], 0, self.spec.nbytes)
            self._device.finish(encoder)

    def reset(self, encoder: wgpu.GPUCommandEncoder) -> None:
        spec = self.spec
        if "data" in self._parts:
            encoder.copy_buffer_to_buffer(self._parts["data"], 0, self.live, 0, spec.nbytes)
        elif spec.start != "data":
            self.poison_call(spec.nbytes // 4).encode(encoder)
            if spec.start == "zero":
                encoder.clear_buffer(self.live, 0, spec.count * element_bytes(spec.dtype))

    def poison_call(self, words: int) -> Call:
        groups = fold(max(1, ceil_div(words, _ELEMENTS_PER_GROUP)))
        uniforms = struct.pack("<2I", words, POISON)
        return self._device.call(harness_shader("fill"), {"words": self.live}, groups, uniforms)

    def mismatch(self) -> Mismatch | None:
        device, spec = self._device, self.spec
        width = element_bytes(spec.dtype)
        low = self._parts["low"]
        high = self._parts.get("high", low)
        tally = device.buffer(12)
        device.raw.queue.write_buffer(tally, 0, struct.pack("<3I", 0, 0, _NO_INDEX))
        encoder = device.raw.create_command_encoder()
        device.call(
            harness_shader("compare"),
            {"actual": self.live, "low": low, "high": high, "tally": tally},
            fold(ceil_div(spec.padded_count, _ELEMENTS_PER_GROUP)),
            struct.pack("<4I", spec.padded_count, width // 4, spec.dtype[0] == "f", POISON),
        ).encode(encoder)
        device.finish(encoder)
        count, unwritten, index = struct.unpack("<3I", device.read(tally))
        if count == 0:
            return None

        def element(buffer: wgpu.GPUBuffer) -> Array:
            return np.frombuffer(device.read(buffer, index * width, width), NUMPY_TYPES[spec.dtype])

        return Mismatch(count, unwritten, index, element(self.live), element(low), element(high))

    def destroy(self) -> None:
        for buffer in (self.live, *self._parts.values()):
            buffer.destroy()


class Arena:
    def __init__(self, device: Device, buffers: Mapping[str, Buffer]) -> None:
        self.slots = {name: Slot(device, spec) for name, spec in buffers.items()}

    def fault(self) -> str | None:
        """Describes the first output that differs from its reference."""
        for name, slot in self.slots.items():
            if slot.spec.checked and (mismatch := slot.mismatch()):
                return mismatch.describe(name, slot.spec)
        return None

    def destroy(self) -> None:
        for slot in self.slots.values():
            slot.destroy()


def check_the_checker(device: Device) -> None:
    """A driver that miscompiles the comparing shader could pass anything, so plant a fault."""
    count = _ELEMENTS_PER_GROUP + 3
    dtypes: tuple[DType, ...] = ("u32", "f32", "f64")
    for dtype in dtypes:
        slot = Slot(device, Output(dtype, count))
        values = np.arange(count).astype(NUMPY_TYPES[dtype])
        slot.write("low", 0, values.tobytes())
        values.view(np.uint8)[-values.itemsize] ^= 1  # the lowest bit of the last element
        device.raw.queue.write_buffer(slot.live, 0, values)
        found = slot.mismatch()
        slot.destroy()
        if found is None or (found.differing, found.first) != (1, count - 1):
            raise RuntimeError(f"the comparing shader missed a planted fault in {dtype} data")
