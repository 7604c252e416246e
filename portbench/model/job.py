"""A job: one configuration of a kernel as plain data, ready for anything that runs WGSL.

msgspec encodes and decodes a `Job` with no hooks. Its steps take effect in order. Offsets and
lengths are in bytes.
"""

import bisect
from collections.abc import Mapping
from typing import Literal, NamedTuple

from msgspec import Struct

from portbench.model.resources import Carried, Memory, Resource

Checks = Literal["all", "bounds", "loops", "none"]
Grid = tuple[int, int, int]  # of workgroups

# A shader that declares this storage variable reports its subgroup size and active lanes in it.
SUBGROUP_REPORT = "subgroup_report"


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Origin(NamedTuple):
    """From `first` on, the lines of a module are those of a file from `place` on."""

    first: int
    place: Place


class Shader(Struct, frozen=True):
    """One module as it was written, with its constants set. Each device applies its own dialect."""

    wgsl: str
    origins: tuple[Origin, ...] = ()

    def locate(self, line: int) -> Place:
        """Where a line of the module came from. `source` is what `portbench source` prints."""
        after = bisect.bisect_right(self.origins, line, key=lambda origin: origin.first)
        if after == 0:
            return Place("source", line)
        first, place = self.origins[after - 1]
        return Place(place.file, place.line + line - first)


class Layout(Struct, frozen=True):
    """One entry of a bind group's layout. The words are WebGPU's."""

    group: int
    binding: int
    kind: Literal["buffer", "texture", "storageTexture", "sampler"]
    type: str  # a buffer's or a sampler's type, a texture's sample type, or the access to storage
    dimension: str | None = None  # of a texture's view
    format: str | None = None  # of a storage texture


class Range(Struct, frozen=True, tag="range"):
    """Part of a buffer. A shader that binds it sees nothing of the rest."""

    buffer: str
    offset: int
    nbytes: int


def name_of(bound: str | Range) -> str:
    return bound if isinstance(bound, str) else bound.buffer


def range_of(bound: str | Range, resources: Mapping[str, Resource]) -> Range:
    """A name stands for the whole of its resource. A sampler has no bytes."""
    if isinstance(bound, Range):
        return bound
    resource = resources[bound]
    return Range(bound, 0, resource.nbytes if isinstance(resource, Memory) else 0)


class Uniform(Struct, frozen=True, tag="uniform"):
    """A buffer that the device makes for one dispatch."""

    contents: bytes


Bound = str | Range | Uniform  # a string names the whole of a resource


class Binding(Struct, frozen=True):
    variable: str
    layout: Layout
    bound: Bound

    @property
    def resource(self) -> str | bytes:
        """A resource's name, or the contents of a uniform."""
        return self.bound.contents if isinstance(self.bound, Uniform) else name_of(self.bound)


class Indirect(Struct, frozen=True):
    """A grid that the GPU reads from a buffer: three u32, from this byte on."""

    buffer: str
    offset: int = 0


class Pass(Struct, frozen=True, tag="pass"):
    shader: Shader
    entry: str
    groups: Grid | Indirect
    bindings: tuple[Binding, ...]
    immediates: bytes
    reads: frozenset[str]  # the resources whose contents it may depend on
    writes: frozenset[str]
    workgroup: tuple[int, int, int] = (1, 1, 1)
    workgroup_bytes: int = 0
    subgroup_size: int | None = None  # if the entry point fixes it
    label: str = ""  # in a recording, the name of its pipeline
    number: int = 0  # and its place among the recording's dispatches, from 1


# Result files hold digests of copies, so offsets of 0 stay out of the encoding.
class Copy(Struct, frozen=True, tag="copy", omit_defaults=True):
    """The API's own buffer-to-buffer copy."""

    source: str
    target: str
    nbytes: int
    source_offset: int = 0
    target_offset: int = 0

    @property
    def reads(self) -> frozenset[str]:
        return frozenset([self.source])

    @property
    def writes(self) -> frozenset[str]:
        return frozenset([self.target])


class _Overwrite(Struct, frozen=True):
    buffer: str
    offset: int

    @property
    def reads(self) -> frozenset[str]:
        return frozenset()

    @property
    def writes(self) -> frozenset[str]:
        return frozenset([self.buffer])


class Write(_Overwrite, frozen=True, tag="write"):
    """Puts these bytes in a buffer. Earlier steps do not see them."""

    contents: bytes

    @property
    def nbytes(self) -> int:
        return len(self.contents)


class Clear(_Overwrite, frozen=True, tag="clear"):
    """Sets part of a buffer to zero."""

    nbytes: int


Transfer = Copy | Write | Clear
Step = Pass | Transfer


class Job(Struct, frozen=True):
    steps: tuple[Step, ...]
    scratch: dict[str, Resource] = {}
    min_lanes: int = 0  # the smallest subgroup it is right at; 0 if it uses none
    checks: Checks = "all"
    pilot: bool = False
    features: frozenset[str] = frozenset()  # the optional ones that it needs, by wgpu's names
    fixed_lanes: frozenset[int] = frozenset()  # what its passes fix, if none leaves the size open
    told_lanes: tuple[int, int] | None = None  # the least and most that a program shaped it for
    only: frozenset[str] = frozenset()  # the labels that count; other passes feed or check those

    @property
    def passes(self) -> list[Pass]:
        return [step for step in self.steps if isinstance(step, Pass)]

    def is_chosen(self, step: Pass) -> bool:
        return not self.only or step.label in self.only

    @property
    def chosen(self) -> list[Pass]:
        return list(filter(self.is_chosen, self.passes))

    @property
    def shaders(self) -> list[Shader]:
        return list(dict.fromkeys(step.shader for step in self.passes))

    def suits(self, lanes: int) -> bool:
        """Whether it claims to be right with subgroups of this size."""
        if self.told_lanes and not self.told_lanes[0] <= lanes <= self.told_lanes[1]:
            return False
        return lanes in self.fixed_lanes if self.fixed_lanes else lanes >= self.min_lanes

    @property
    def writes(self) -> frozenset[str]:
        return frozenset().union(*(step.writes for step in self.steps))

    @property
    def carried(self) -> frozenset[str]:
        return frozenset(name for name, each in self.scratch.items() if isinstance(each, Carried))

    @property
    def is_repeatable(self) -> bool:
        """Whether a run must do the same work, whatever the run before it left behind.

        That is so if nothing is read until the last step that writes it is over. Each step then
        reads what it read the first time, and so writes the same values to the same places.
        Any part of a buffer counts as the whole of it, which at worst costs a needless reset.
        """
        read: set[str] = set()
        for step in self.steps:
            read |= step.reads - self.carried
            if read & step.writes:
                return False
        return True
