"""A program's compute work, as `portbench.recording.read_recording` gives it.

The reader has undone the program's plumbing, so the steps need nothing that a `Job` lacks:

- A mapped write is a `Write`. A download through a staging buffer is a `ReadBack` of the buffer
  that was copied, at the point of the copy. What no dispatch has affected is not read back.
- What a render pass or a texture put in a buffer is a `Write` before the step that sees it.
- Each mip level of a texture is a resource. Whenever something other than a dispatch has changed
  it, later dispatches bind a new resource, which starts with the contents that they saw.
- Resources that no dispatch depends on or affects are left out, with their steps.

Offsets and lengths are in bytes.
"""

from msgspec import Struct

from portbench.model.job import Clear, Copy, Grid, Indirect, Range, Write, name_of
from portbench.model.resources import Resource


class Pipeline(Struct, frozen=True):
    """All of the program's pipelines that have this label, text, entry point and constants."""

    name: str  # from its label, or else its entry point; unique, and safe as a file's name
    label: str
    wgsl: str  # as the program gave it, with its overrides not yet set
    entry: str
    constants: dict[str, float] = {}  # by the override's name, even if it was set by its @id


class Dispatched(Struct, frozen=True, tag="dispatch"):
    number: int  # among the dispatches of the whole recording, from 1
    pipeline: str
    groups: Grid | Indirect
    bind: dict[str, str | Range]  # for each variable that the entry point uses
    immediates: bytes = b""
    doubt: str | None = None  # why what it reads in a replay may not be what it read


class Unreplayable(Struct, frozen=True, tag="unreplayable"):
    """A dispatch that no job can hold. Steps that depend on it have a `doubt`."""

    number: int
    pipeline: str
    reason: str


class ReadBack(Struct, frozen=True, tag="read"):
    """What part of a buffer, or a whole texture, held after the steps before this one."""

    resource: str
    offset: int
    contents: bytes
    doubt: str | None = None  # why a replay need not give this


RecordedStep = Dispatched | Unreplayable | Copy | Write | Clear | ReadBack


def resources_of(step: RecordedStep) -> list[str]:
    match step:
        case Dispatched(groups=groups):
            grid = [groups.buffer] if isinstance(groups, Indirect) else []
            return [*map(name_of, step.bind.values()), *grid]
        case ReadBack():
            return [step.resource]
        case Unreplayable():
            return []
    return [*step.reads, *step.writes]


class RecordedDevice(Struct, frozen=True):
    """One `GPUDevice` that dispatched something. Its steps are in the order of its queue."""

    adapter: str  # in words
    resources: dict[str, Resource]  # buffers are of u32; each starts as zero or as data
    contents: dict[str, bytes]  # of each resource that starts as data
    steps: tuple[RecordedStep, ...]
    features: frozenset[str] = frozenset()  # that the program asked for, by WebGPU's names
    limits: dict[str, int] = {}  # likewise
    # The least and the greatest subgroup size: of the adapter, where it says; and as the program
    # was told, if it asked.
    real_lanes: tuple[int, int] | None = None
    told_lanes: tuple[int, int] | None = None
    no_reference: str | None = None  # why nothing that was read back is a reference


class Recording(Struct, frozen=True):
    pipelines: dict[str, Pipeline]  # by name, in the order of their first dispatch
    devices: tuple[RecordedDevice, ...]
    cut_short: str | None = None  # why the program did not reach its end, such as "Ctrl-C"
