"""The primitives of a device. Checking and timing are written once, above them, in `measure`."""

import abc
import contextlib
import math
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from portbench.errors import CaseFailure, Shortage, Skip
from portbench.model.adapter import Adapter
from portbench.model.job import Bound, Checks, Clear, Copy, Grid, Indirect, Layout

# What one submit may hold. Metal loses the device at about 1,360 passes.
MOST_PASSES = 512
MOST_TIMED_SPANS = 2048  # in one batch


class NewBuffer(Struct, frozen=True, tag="buffer"):
    nbytes: int


class NewTexture(Struct, frozen=True, tag="texture"):
    format: str
    dimension: Literal["1d", "2d", "3d"]
    extent: tuple[int, int, int]
    texel_bytes: int
    is_storage: bool


class NewSampler(Struct, frozen=True, tag="sampler"):
    filter: str
    modes: tuple[str, str, str]  # of addressing, for u, v and w


NewResource = NewBuffer | NewTexture | NewSampler


class Pipeline(Struct, frozen=True):
    wgsl: str
    entry: str
    layouts: tuple[Layout, ...]
    immediate_bytes: int = 0
    checks: Checks = "all"


class Call(Struct, frozen=True, tag="call"):
    """One dispatch. It has a resource for each of its pipeline's layouts."""

    pipeline: str
    resources: tuple[Bound, ...]
    groups: Grid | Indirect
    immediates: bytes = b""


class CopyTexture(Struct, frozen=True, tag="copy-texture"):
    source: str
    target: str


# A job's Write is no command: it arrives as a Copy from a buffer that was filled beforehand.
Command = Call | Copy | Clear | CopyTexture


class Span(Struct, frozen=True):
    """Commands, repeated. Neighbouring calls within a span share one compute pass.

    A timed span starts and ends with a call, since only passes take timestamps.
    """

    commands: Sequence[Command]
    repeats: int = 1
    timed: bool = False


Submit = Sequence[Span]


def spans_of(commands: Sequence[Command]) -> list[Span]:
    """Each of them fits a submit."""
    return [Span(commands[at : at + MOST_PASSES]) for at in range(0, len(commands), MOST_PASSES)]


def submits_of(commands: Sequence[Command]) -> list[Submit]:
    return [[span] for span in spans_of(commands)]


class Read(Struct, frozen=True):
    """Part of a buffer, or the whole of a texture."""

    resource: str
    nbytes: int
    offset: int = 0


class Batch(Struct, frozen=True):
    """Submits that the device makes one by one, waiting for each, and then what it reads back."""

    submits: Sequence[Submit]
    reads: Sequence[Read] = ()


class Times(Struct, frozen=True):
    """Of one submit."""

    wall: float  # seconds from handing it to the queue until it was done
    ticks: list[tuple[int, int]]  # the start and the end of each timed span


class Completed(Struct, frozen=True):
    times: list[Times]
    reads: list[bytes]
    hidden: bool = False  # whether its tab was, which makes the times worthless


Trouble = Literal["lost", "out-of-memory", "unsupported", "invalid"]


def failure(trouble: Trouble, message: str) -> CaseFailure:
    """What a device's trouble means for the case that met it."""
    cause = message.strip().rpartition("\n")[2].strip()
    match trouble:
        case "lost":
            return CaseFailure("crashed", f"the device was lost: {cause}")
        case "out-of-memory":
            return Shortage(f"the device ran out of memory: {cause}")
        case "unsupported":
            return Skip(message)
    return CaseFailure("error", message.strip())


class Device(abc.ABC):
    """Resources and pipelines go by names that the caller chooses. Any call may raise CaseFailure.

    After a crash or a timeout the device is no longer `alive`, and the caller starts another.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self.id = uuid.uuid4().hex[:8]
        self.alive = True
        self._deadline, self._allowed = math.inf, math.inf

    @contextlib.contextmanager
    def time_limit(self, seconds: float) -> Iterator[None]:
        """Bounds all the calls within it, together."""
        outer = self._deadline, self._allowed
        self._deadline, self._allowed = self._clock() + seconds, seconds
        try:
            yield
        finally:
            self._deadline, self._allowed = outer

    def seconds_left(self, without_limit: float) -> float:
        if self._deadline == math.inf:
            return without_limit
        return max(self._deadline - self._clock(), 0)

    def timed_out(self, without_limit: float) -> CaseFailure:
        seconds = without_limit if self._allowed == math.inf else self._allowed
        return CaseFailure("timeout", f"no answer within {seconds:g} s")

    @abc.abstractmethod
    def open(self) -> Adapter:
        """With the limits and features that it got, and its timestamps' period if it has them."""

    @abc.abstractmethod
    def create(self, resources: Mapping[str, NewResource]) -> None:
        """Buffers and textures start as zeros."""

    @abc.abstractmethod
    def destroy(self, names: Sequence[str]) -> None:
        """Frees resources or pipelines. A name that it does not know is passed over."""

    @abc.abstractmethod
    def write(self, resource: str, offset: int, data: memoryview) -> None:
        """Whole words of a buffer, or a whole texture. A later call may report its failure."""

    @abc.abstractmethod
    def compile(self, pipelines: Mapping[str, Pipeline]) -> dict[str, str]:
        """Returns the compiler's message for each that it refused."""

    @abc.abstractmethod
    def submit(self, batch: Batch) -> Completed: ...

    def read(self, resource: str, nbytes: int, offset: int = 0) -> bytes:
        return self.submit(Batch([], [Read(resource, nbytes, offset)])).reads[0]

    def wait_until_shown(self) -> None:
        """Call it after a batch that ran hidden. The wait counts against no time limit."""
        raise NotImplementedError

    @abc.abstractmethod
    def close(self) -> None: ...
