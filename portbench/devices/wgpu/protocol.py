"""The messages between the parent and a worker, and their framing on a pipe."""

import struct
from typing import IO, Any

import msgspec
from msgspec import Struct

from portbench.devices.drivers.driver import Dxc
from portbench.model.adapter import Timer
from portbench.model.job import Buffer, Job
from portbench.model.reference import Part
from portbench.results.records import Status


class ListAdapters(Struct, tag=True):
    backend: str
    dxc: Dxc | None = None


class Open(Struct, tag=True):
    backend: str
    ordinal: int
    limits: dict[str, int]
    dxc: Dxc | None = None


class ProbeSubgroups(Struct, tag=True):
    pass


class Allocate(Struct, tag=True):
    """Replaces the worker's buffers."""

    buffers: dict[str, Buffer]


class Write(Struct, tag=True):
    """Followed by a frame of bytes. It gets no reply, so that uploads overlap their making."""

    buffer: str
    part: Part
    offset: int


class Seal(Struct, tag=True):
    """Ends the writes. The reply tells how they went."""


class Precompile(Struct, tag=True):
    """Compiles several jobs at once, to save time. Their faults are left for their trials."""

    jobs: list[Job]


class Trial(Struct, tag=True):
    """Compiles and verifies a job, then finds how many runs fill one sample."""

    job: Job
    sample_seconds: float | None  # None: verify only
    longest_run: float | None = None  # skip a job that is heading past this many seconds


class Measure(Struct, tag=True):
    job: Job
    iterations: int
    samples: int


Request = (
    ListAdapters | Open | ProbeSubgroups | Allocate | Write | Seal | Precompile | Trial | Measure
)


class Outcome(Struct, kw_only=True):
    status: Status = "ok"
    reason: str | None = None
    subgroup_size: int | None = None
    timer: Timer = "wall"
    iterations: int = 1
    samples: tuple[float, ...] = ()
    assumes_linear_lanes: bool = False
    unjudged: bool = False
    worker: str = ""  # filled in by the parent


class Refusal(Struct):
    """The reply to any request that raised. After a `crashed` one, the worker is of no use."""

    status: Status
    reason: str
    unjudged: bool = False


class Reply(Struct):
    value: msgspec.Raw = msgspec.Raw(msgspec.msgpack.encode(None))
    refusal: Refusal | None = None

    @classmethod
    def of(cls, value: object) -> "Reply":
        return cls(msgspec.Raw(msgspec.msgpack.encode(value)))


_LENGTH = struct.Struct("<Q")


def write_frame(stream: IO[bytes], payload: bytes | memoryview) -> None:
    stream.write(_LENGTH.pack(len(payload)))
    stream.write(payload)
    stream.flush()


def read_frame(stream: IO[bytes]) -> bytes:
    (length,) = _LENGTH.unpack(_read_exactly(stream, _LENGTH.size))
    return _read_exactly(stream, length)


def write_message(stream: IO[bytes], message: Any) -> None:
    write_frame(stream, msgspec.msgpack.encode(message))


def _read_exactly(stream: IO[bytes], length: int) -> bytes:
    data = stream.read(length)
    if len(data) < length:
        raise EOFError
    return data
