"""Verifies and times jobs on one loaded problem. No time leaves unless the output was right."""

import functools
import math
from collections.abc import Iterable, Sequence

from portbench.devices.interface import Batch, Command, Read, submits_of
from portbench.errors import Shortage
from portbench.measure.bound_job import BoundJob
from portbench.measure.checker import Checker, load
from portbench.measure.clock import Clock, Schedule, Timing
from portbench.measure.outcome import Outcome
from portbench.measure.resources import Resources
from portbench.measure.workspace import Workspace, grid_over
from portbench.model.adapter import Adapter
from portbench.model.fields import Array
from portbench.model.job import Job
from portbench.model.reference import Piece
from portbench.model.resources import Scratch
from portbench.plan.problem import Problem

PILOT_DIVISORS = (512, 64, 8)
_MOST_UNTIMED_SHARE = 10  # how many times a sample's own length its resets may take
# Several times the largest cache of each kind: 96 MB in an RTX 5090, 128 MB in an RX 6900 XT.
_BALLAST_BYTES = {"discrete": 2**28, "unknown": 2**28, "integrated": 2**27, "cpu": 2**26}


class LoadedProblem:
    """Its inputs and its reference stay on the device while the rivals take turns."""

    def __init__(
        self, workspace: Workspace, adapter: Adapter, problem: Problem, pieces: Iterable[Piece]
    ) -> None:
        self.problem, self._workspace, self._adapter = problem, workspace, adapter
        self.resources = Resources(workspace, problem.buffers)
        try:
            self.checker: Checker = load(self.resources, pieces)
            workspace.device.submit(Batch([]))  # hears of a write that failed
        except BaseException:
            self.resources.destroy()
            raise

    def outputs(self, job: Job) -> dict[str, Array]:
        """What one run leaves, flat and with any padding."""
        names = [name for name, memory in self.resources.memories.items() if memory.checked]
        with BoundJob(self.resources, job) as bound:
            reads = [*map(self.resources.read, names), *bound.reads()]
            contents = self._submit([*bound.reset(), *bound.run], reads)
            bound.subgroup_size(contents[len(names) :])
        return {
            name: self.resources.values(name, data)
            for name, data in zip(names, contents, strict=False)
        }

    def scratch_after(self, job: Job, name: str) -> Array:
        with BoundJob(self.resources, job) as bound:
            (data,) = self._submit([*bound.reset(), *bound.run], [bound.scratch.read(name)])
            return bound.scratch.values(name, data)

    def verify(self, job: Job) -> Outcome:
        with BoundJob(self.resources, job) as bound:
            return self._verify(bound)

    def trial(
        self, job: Job, clock: Clock, sample_seconds: float, longest_run: float | None
    ) -> Outcome:
        """Verifies a job, and finds how many runs make a sample."""
        with BoundJob(self.resources, job) as bound:
            if job.pilot and longest_run is not None:
                self._pilot(bound, longest_run, clock.wait_seconds)
            if (outcome := self._verify(bound)).status != "ok":
                return outcome
            schedule = self.schedule(bound, warms_up=False)
            target, most = (
                clock.sample_seconds(sample_seconds, schedule),
                clock.most_iterations(schedule),
            )
            iterations = 1
            while True:
                timing = clock.sample(schedule, iterations, 1)
                wanted = min(math.ceil(target / timing.samples[0]), most)
                if schedule.between:
                    wanted = min(wanted, math.ceil(_MOST_UNTIMED_SHARE * target / timing.wall))
                # By the wall clock, a few short runs say little of how long each is.
                is_sure = timing.timer != "wall" or wanted <= iterations * 2
                if wanted <= iterations * 8 and is_sure:
                    return self._timed(bound, timing, wanted)
                iterations = min(iterations * 8, wanted)

    def measure(self, job: Job, clock: Clock, iterations: int, samples: int) -> Outcome:
        with BoundJob(self.resources, job) as bound:
            timing = clock.sample(self.schedule(bound, warms_up=True), iterations, samples)
            return self._timed(bound, timing, iterations)

    def schedule(self, bound: BoundJob, warms_up: bool) -> Schedule:
        """What the warm-up wrote is undone, so the output that is checked is the timed runs'."""
        rewind = bound.rewind()
        lead = [*bound.reset(), *bound.run] if warms_up else []
        if bound.job.is_repeatable:
            lead, rewind = lead + rewind, []
        return Schedule(
            lead=lead,
            between=[*rewind, *(self.eviction if self.problem.cold else [])],
            runs=bound.timeable,
            after=self.checker.commands(),
            reads=[*self.checker.reads(), *bound.reads()],
            parts=bound.parts(),
        )

    @functools.cached_property
    def eviction(self) -> list[Command]:
        adapter = self._adapter
        vectors = min(_BALLAST_BYTES[adapter.type], adapter.max_binding_bytes) // 16
        ballast = self.resources.companion(Scratch("u32", 4 * vectors))
        return [self._workspace.call("evict", grid_over(vectors), ballast=ballast)]

    def _submit(self, commands: Sequence[Command], reads: Sequence[Read]) -> list[bytes]:
        return self._workspace.device.submit(Batch(submits_of(commands), reads)).reads

    def _verify(self, bound: BoundJob) -> Outcome:
        commands = [*bound.reset(), *bound.priming(), *bound.run, *self.checker.commands()]
        return self._judge(bound, self._submit(commands, [*self.checker.reads(), *bound.reads()]))

    def _judge(self, bound: BoundJob, contents: Sequence[bytes]) -> Outcome:
        outputs = len(self.checker.reads())
        size = bound.subgroup_size(contents[outputs:])
        for name, found in self.checker.mismatches(contents[:outputs]):
            reason = found.describe(name, self.resources.memories[name])
            return Outcome(status="wrong", reason=reason, output=name, subgroup_size=size)
        return Outcome(subgroup_size=size)

    def _timed(self, bound: BoundJob, timing: Timing, iterations: int) -> Outcome:
        assert self.checker.has_reference
        outcome = self._judge(bound, timing.reads)
        if outcome.status == "ok":
            outcome.timer, outcome.clock_held = timing.timer, timing.clock_held
            outcome.iterations, outcome.samples = iterations, tuple(timing.samples)
            outcome.parts = dict(timing.parts)
        return outcome

    def _pilot(self, bound: BoundJob, longest_run: float, wait_seconds: float) -> None:
        """Works up from a small part of the grid, since a long dispatch can reset a GPU."""

        def seconds_for(divisor: int) -> float:
            rewind = [] if bound.job.is_repeatable else bound.rewind()
            return self._workspace.run([*rewind, *bound.fraction(divisor)])

        self._workspace.run([*bound.reset(), *bound.fraction(2**31)])  # this one compiles
        slack = 3 * wait_seconds  # or a browser's uneven waits would be multiplied too
        earlier = seconds_for(2**31) + slack
        for divisor in PILOT_DIVISORS:
            seconds = seconds_for(divisor)
            if (seconds - earlier) * divisor > longest_run:
                seconds = min(seconds, seconds_for(divisor))  # one stall is no evidence
            if (estimate := (seconds - earlier) * divisor) > longest_run:
                raise Shortage(
                    f"one run would take about {estimate:.1f} s, after which some systems reset "
                    "the GPU; lower the sizes, or pass --timeout to run it anyway"
                )
            earlier = seconds + slack
