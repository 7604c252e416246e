"""A device at the other end of a link: each primitive is one message."""

import abc
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from portbench.devices.interface import Batch, Completed, Device, NewResource, Pipeline, Trouble

# For starting, opening and uploading, which `--timeout` does not cover.
SETUP_TIMEOUT = 120.0


class Create(Struct, tag="create"):
    resources: Mapping[str, NewResource]


class Destroy(Struct, tag="destroy"):
    names: Sequence[str]


class Write(Struct, tag="write"):
    """Its bytes follow it."""

    resource: str
    offset: int


class Compile(Struct, tag="compile"):
    pipelines: Mapping[str, Pipeline]


class Run(Struct, tag="run"):
    batch: Batch


class Troubled(Struct, frozen=True):
    """The reply to a request that failed, or that follows a message that did."""

    trouble: Trouble
    message: str


class RemoteDevice(Device):
    """Writing and destroying get no reply, so that uploads overlap their making."""

    @abc.abstractmethod
    def tell(self, message: Write | Destroy, data: memoryview | None = None) -> None: ...

    @abc.abstractmethod
    def ask(self, request: Struct, reply_type: Any) -> Any: ...

    def create(self, resources: Mapping[str, NewResource]) -> None:
        self.ask(Create(dict(resources)), None)

    def destroy(self, names: Sequence[str]) -> None:
        self.tell(Destroy(names))

    def write(self, resource: str, offset: int, data: memoryview) -> None:
        self.tell(Write(resource, offset), data)

    def compile(self, pipelines: Mapping[str, Pipeline]) -> dict[str, str]:
        refused: dict[str, str] = self.ask(Compile(dict(pipelines)), dict[str, str])
        return refused

    def submit(self, batch: Batch) -> Completed:
        completed: Completed = self.ask(Run(batch), Completed)
        return completed
