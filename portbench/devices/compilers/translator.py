"""Gets the SPIR-V that wgpu makes of a shader, from a Mesa driver that saves what it is given."""

import tempfile
from pathlib import Path

from msgspec import Struct

from portbench.devices.drivers.driver import Driver
from portbench.devices.interface import Pipeline
from portbench.devices.wgpu.worker import Worker
from portbench.errors import CaseFailure, UnavailableError


class Translated(Struct, frozen=True):
    """A pipeline as wgpu hands it to Vulkan."""

    spirv: bytes
    entry: str
    groups: list[list[str]]  # the kind of each binding of each group
    immediate_bytes: int


class Translator:
    def __init__(self, driver: Driver) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="portbench-")
        self._driver = driver.with_environment({"MESA_SPIRV_DUMP_PATH": self._folder.name})
        self._worker: Worker | None = None

    def translate(self, pipeline: Pipeline, timeout: float) -> Translated:
        """Raises CaseFailure, with wgpu's message if it refuses the shader."""
        worker = self._started()
        for earlier in self._saved():
            earlier.unlink()
        with worker.time_limit(timeout):
            refused = worker.compile({"inspected": pipeline})
            worker.destroy(["inspected"])
        if refused:
            raise CaseFailure("error", refused["inspected"])
        if len(saved := self._saved()) != 1:
            raise CaseFailure("error", f"Mesa saved {len(saved)} SPIR-V modules, not one")
        return Translated(
            saved[0].read_bytes(), pipeline.entry, _groups(pipeline), pipeline.immediate_bytes
        )

    def _saved(self) -> list[Path]:
        return list(Path(self._folder.name).iterdir())

    def _started(self) -> Worker:
        if self._worker is None or not self._worker.alive:
            self._worker = worker = Worker(self._driver)
            try:
                if not (adapters := worker.list_adapters("vulkan")):
                    raise CaseFailure("error", "Vulkan does not list its device")
                worker.adapter = adapters[0]
                worker.open()
            except CaseFailure as failure:
                raise UnavailableError(f"wgpu cannot open Mesa's driver: {failure}") from None
        return self._worker

    def close(self) -> None:
        if self._worker:
            self._worker.close()
        self._folder.cleanup()


def _groups(pipeline: Pipeline) -> list[list[str]]:
    count = max((layout.group + 1 for layout in pipeline.layouts), default=0)
    groups: list[list[str]] = [[] for _ in range(count)]
    for layout in sorted(pipeline.layouts, key=lambda layout: layout.binding):
        buffer_kind = "uniform" if layout.type == "uniform" else "storage"
        groups[layout.group].append(buffer_kind if layout.kind == "buffer" else layout.kind)
    return groups
