"""Buffers and textures on a device: their contents, and putting them back as they started."""

from collections.abc import Iterable, Mapping

import numpy as np

from portbench.devices.interface import (
    Call,
    Command,
    CopyTexture,
    NewBuffer,
    NewResource,
    NewSampler,
    NewTexture,
    Read,
)
from portbench.measure.workspace import Workspace, grid_over
from portbench.model.fields import Array
from portbench.model.job import Copy
from portbench.model.reference import Piece
from portbench.model.resources import (
    Buffer,
    Memory,
    Resource,
    Sampler,
    Texture,
    poison,
    poison_word,
)

_MOST_WRITTEN_BYTES = 2**22  # in one message
# The formats that WebGPU can bind as storage with no further feature.
_STORAGE_FORMATS = ("rgba8", "rgba16", "r32", "rg32", "rgba32")


class Writer:
    """Takes a resource's elements in order, in pieces of any size."""

    def __init__(self, workspace: Workspace, name: str, memory: Memory) -> None:
        self._device, self._name, self._memory = workspace.device, name, memory
        self._written, self._waiting = 0, bytearray()

    def add(self, values: Array) -> None:
        data = values.view(np.uint8).data
        if isinstance(self._memory, Texture):  # which is written whole
            self._waiting += data
            if len(self._waiting) == self._memory.nbytes:
                self._device.write(self._name, 0, memoryview(self._waiting))
            return
        if self._waiting:
            data = memoryview(self._waiting + data)
        whole_words = len(data) // 4 * 4
        for at in range(0, whole_words, _MOST_WRITTEN_BYTES):
            part = data[at : min(at + _MOST_WRITTEN_BYTES, whole_words)]
            self._device.write(self._name, self._written + at, part)
        self._written += whole_words
        self._waiting = bytearray(data[whole_words:])


class Resources:
    """`names` has the device's name for each declared one."""

    def __init__(self, workspace: Workspace, declared: Mapping[str, Resource]) -> None:
        self.workspace = workspace
        self.memories = {name: each for name, each in declared.items() if isinstance(each, Memory)}
        self.names = {name: workspace.new_name(name) for name in declared}
        self._created: list[str] = []
        self._originals: dict[str, str] = {}
        self._writers: dict[str, Writer] = {}
        self._create({self.names[name]: _new(each) for name, each in declared.items()})

    def _create(self, new: Mapping[str, NewResource]) -> None:
        if new:
            self._created += new
            try:
                self.workspace.device.create(new)
            except BaseException:
                self.destroy()
                raise

    def companion(self, memory: Memory) -> str:
        """Another of this shape, which is destroyed with these."""
        name = self.workspace.new_name("companion")
        self._create({name: _new(memory)})
        return name

    def destroy(self) -> None:
        if self._created and self.workspace.device.alive:
            self.workspace.device.destroy(self._created)
        self._created = []

    def give(self, piece: Piece) -> None:
        """The next part of a resource that starts as data."""
        name = piece.buffer
        if name not in self._writers:
            self._writers[name] = Writer(self.workspace, self.names[name], self.memories[name])
        self._writers[name].add(piece.values)

    def keep_originals(self, names: Iterable[str]) -> None:
        """Call this before a job may write to them, so that its rivals get them as they were."""
        for name in sorted(self.memories.keys() & set(names) - self._originals.keys()):
            memory = self.memories[name]
            if memory.start == "data":
                live, original = self.names[name], self.companion(memory)
                is_texture = isinstance(memory, Texture)
                copy = (
                    CopyTexture(live, original)
                    if is_texture
                    else Copy(live, original, memory.nbytes)
                )
                self.workspace.run([copy])
                self._originals[name] = original

    def reset(self, names: Iterable[str] | None = None) -> list[Command]:
        """The commands that put these, or all, back as they started."""
        chosen = self.memories.keys() if names is None else self.memories.keys() & set(names)
        commands = (self._reset(name, self.memories[name]) for name in sorted(chosen))
        # Dispatches share a pass when they are together.
        return sorted(filter(None, commands), key=lambda command: isinstance(command, Call))

    def _reset(self, name: str, memory: Memory) -> Command | None:
        live = self.names[name]
        if isinstance(memory, Texture) and memory.start != "data" and name not in self._originals:
            self._originals[name] = self.companion(memory)
            if memory.start == "poison":
                blank = poison(memory.element, memory.count)
                Writer(self.workspace, self._originals[name], memory).add(blank)
        original = self._originals.get(name)
        if isinstance(memory, Texture):
            return CopyTexture(original, live) if original else None
        words = memory.nbytes // 4
        if original:
            call = self.workspace.call
            return call("restore", grid_over(words), [words], original=original, words=live)
        return None if memory.start == "data" else fill(self.workspace, live, memory)

    def read(self, name: str) -> Read:
        return Read(self.names[name], self.memories[name].nbytes)

    def values(self, name: str, contents: bytes) -> Array:
        """Flat, with any padding."""
        return np.frombuffer(contents, self.memories[name].element)


class UnrestoredResources(Resources):
    """For the emulator, which runs a job once, or undoes each run by itself."""

    def keep_originals(self, names: Iterable[str]) -> None:
        pass


def fill(workspace: Workspace, name: str, buffer: Buffer) -> Call:
    """With zeros or with poison, as it starts. Its padding is always poison."""
    words = buffer.nbytes // 4
    zero_bytes = buffer.count * buffer.element.itemsize if buffer.start == "zero" else 0
    zeros, odd_bytes = divmod(zero_bytes, 4)
    mask = 0xFFFF_0000 if odd_bytes else 0xFFFF_FFFF
    uniform = [words, zeros, mask, poison_word(buffer.element)]
    return workspace.call("fill", grid_over(words), uniform, words=name)


def _new(resource: Resource) -> NewResource:
    if isinstance(resource, Sampler):
        return NewSampler(resource.filter, resource.modes)
    if isinstance(resource, Buffer):
        return NewBuffer(resource.nbytes)
    is_written = resource.checked or resource.start != "data"
    return NewTexture(
        format=resource.format,
        dimension=("1d", "2d", "3d")[len(resource.size) - 1],
        extent=resource.extent,
        texel_bytes=resource.channels * resource.element.itemsize,
        is_storage=is_written or resource.format.startswith(_STORAGE_FORMATS),
    )
