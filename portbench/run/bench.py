"""One adapter with its worker, which is started and loaded again whenever it dies."""

from collections.abc import Sequence
from typing import Self

import msgspec

from portbench import protocol
from portbench.adapter import Adapter, Subgroups
from portbench.protocol import Outcome
from portbench.run.discovery import Machine, Target
from portbench.run.problem import Problem
from portbench.run.worker import Refused, Worker


class Bench:
    def __init__(self, target: Target) -> None:
        self._target = target
        self.adapter = target.adapter
        self._worker: Worker | None = None
        self._loaded: Problem | None = None
        self._unloadable: tuple[Problem, Refused] | None = None

    def __enter__(self) -> Self:
        try:
            self.adapter = self._inspect()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        if self._worker:
            self._worker.close()

    def _inspect(self) -> Adapter:
        try:
            worker, adapter = self._start()
        except Refused as refusal:
            return msgspec.structs.replace(self.adapter, error=" ".join(str(refusal).split()))
        try:
            subgroups = worker.ask(protocol.ProbeSubgroups(), Subgroups)
        except Refused as refusal:
            subgroups = Subgroups("broken", f"the probe failed: {refusal}")
        return msgspec.structs.replace(adapter, subgroups=subgroups)

    def _start(self) -> tuple[Worker, Adapter]:
        listed = self._target.adapter
        self._worker, self._loaded = Worker(self._target.driver), None
        try:
            request = protocol.Open(listed.backend, listed.ordinal, listed.limits)
            return self._worker, self._worker.ask(request, Adapter)
        except Refused:
            self.stop()
            raise

    def load(self, problem: Problem) -> Worker:
        """Raises Refused. A problem that failed to load is not tried again for each rival."""
        if self._unloadable and self._unloadable[0] is problem:
            raise self._unloadable[1]
        worker = self._worker if self._worker and self._worker.alive else self._start()[0]
        if self._loaded is not problem:
            self._loaded = None
            try:
                worker.ask(protocol.Allocate(problem.buffers), None)
                for piece in problem.pieces():
                    worker.upload(piece)
                worker.ask(protocol.Seal(), None)
            except Refused as refusal:
                if refusal.status == "skipped":
                    self._unloadable = problem, refusal
                raise
            self._loaded = problem
        return worker

    def run(
        self, problem: Problem, request: protocol.Trial | protocol.Measure, timeout: float
    ) -> Outcome:
        try:
            worker = self.load(problem)
            outcome: Outcome = worker.ask(request, Outcome, timeout)
        except Refused as refusal:
            return Outcome(status=refusal.status, reason=str(refusal))
        outcome.worker = worker.id
        return outcome


def inspect_adapters(names: Sequence[str], download: bool) -> list[tuple[int | None, Adapter]]:
    """Opens and probes each adapter. Each comes with its index, if `--adapter` knows it by one."""
    machine = Machine(download)
    found = []
    for target in machine.choose(names or ["all"]):
        with Bench(target) as bench:
            listed = target in machine.targets
            found.append((machine.targets.index(target) if listed else None, bench.adapter))
    return found
