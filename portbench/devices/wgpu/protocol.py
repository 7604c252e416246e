"""What a worker understands beside a device's primitives, and the framing on its pipes."""

import struct
from typing import IO, Any

import msgspec
from msgspec import Struct

from portbench.devices import remote
from portbench.devices.drivers.driver import Dxc

IMPLEMENTATION_VARIABLE = "PORTBENCH_WORKER_IMPLEMENTATION"
TOGGLES_VARIABLE = "PORTBENCH_DAWN_TOGGLES"  # such as `disable_robustness,-use_spirv_1_4`


class ListAdapters(Struct, tag="list"):
    backend: str
    dxc: Dxc | None = None


class Open(Struct, tag="open"):
    backend: str
    ordinal: int
    limits: dict[str, int]
    dxc: Dxc | None = None


Request = (
    ListAdapters
    | Open
    | remote.Create
    | remote.Destroy
    | remote.Write
    | remote.Compile
    | remote.Run
)


class Reply(Struct):
    value: msgspec.Raw = msgspec.Raw(msgspec.msgpack.encode(None))
    troubled: remote.Troubled | None = None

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
