"""Goes through the classes of device, and gathers their benchmarks into one pack."""

import dataclasses
import logging
import re
from collections.abc import Callable, Iterator, Mapping

import msgspec

from portbench.devices import interface, remote
from portbench.devices.browser import identity
from portbench.errors import CaseFailure, Shortage, UsageError
from portbench.measure import baseline, calibration, clock, probe, rounds, trial, warmer, yardstick
from portbench.measure.rounds import Pace, Progress
from portbench.measure.runner import Runner
from portbench.model import adapter, resources
from portbench.model.job import Job
from portbench.model.options import Options
from portbench.model.values import frozen, show_params
from portbench.model.version import VERSION
from portbench.pack import contents, problems
from portbench.pack.document import page_code
from portbench.pack.format import Benchmark, Pack, PackedCase, PackedProblem, Tier
from portbench.pack.peers import Peers
from portbench.pack.planning import ANY_BROWSER, Planned, Planner, device_classes
from portbench.pack.problems import ProblemPacker
from portbench.pack.reference import reference_of
from portbench.plan import needs
from portbench.plan.cases import Candidate, baseline_job, plan_job
from portbench.plan.problem import Problem
from portbench.results import estimates
from portbench.results.records import Header
from portbench.results.result_file import line_of

_USUAL_STORED_BYTES = 2**24  # default sizes shrink to keep a page near this
_MOST_FOOTPRINT = 2**31

# The page times and names things by the constants of these, so that each is stated once.
_WITH_RULES = (
    *(adapter, baseline, calibration, clock, contents, estimates, identity, interface),
    *(needs, probe, problems, remote, resources, rounds, trial, warmer, yardstick),
)

log = logging.getLogger(__name__)


class Assembler:
    """`local_runner` opens an adapter, which only a kernel with no declared reference needs."""

    def __init__(
        self,
        options: Options,
        local_runner: Callable[[], Runner],
        progress: Progress,
        peers: Peers | None = None,
    ) -> None:
        self._options, self._local_runner, self._progress = options, local_runner, progress
        self._peers = peers
        self._packer = ProblemPacker(ANY_BROWSER)
        self._benchmarks: list[Benchmark] = []
        self._numbers: dict[object, int] = {}
        self._tiers: list[Tier] = []
        self.blobs = self._packer.blobs
        self.planned: dict[str, list[Planned]] = {}  # by the title of the class of device

    def add_tiers(self, planner: Planner) -> None:
        """The smallest problems show how much larger ones would store, which then bounds them."""
        classes, most = device_classes(self._options.quick), 2**62
        whole = sum(device.array_bytes for device in classes)
        for position, device in enumerate(classes):
            before = sum(each.array_bytes for each in classes[:position])
            planned = list(planner(device._replace(array_bytes=min(device.array_bytes, most))))
            numbers = []
            for done, each in enumerate(planned):
                title = f"{each.problem.kernel.name} {show_params(each.problem.sizes)}"
                self._progress(title, (before + device.array_bytes * done / len(planned)) / whole)
                numbers.append(self._number_of(each))
            self._tiers.append(Tier(device.adapter.software, device.least_speed, numbers))
            self.planned[device.title] = planned
            if position == 0 and not all(each.problem.kernel.is_built_in for each in planned):
                growth = max(_USUAL_STORED_BYTES // max(self.blobs.nbytes, 1), 1)
                most = device.array_bytes << growth.bit_length() - 1

    def pack(self, title: str, pace: Pace, seconds: float | None) -> Pack:
        blank = Header(run="", started="", portbench=VERSION, wgpu="", python="", os="")
        header = msgspec.structs.replace(blank, quick=self._options.quick, contributed=True)
        harness = self._packer.harness()
        return Pack(
            title=title,
            header=msgspec.to_builtins(header),
            seconds=seconds,
            timeout=self._options.case_timeout,
            is_patient=self._options.timeout is not None,
            starts=self._options.starts,
            pace=dataclasses.asdict(pace),
            rules=rules(),
            tiers=self._tiers,
            benchmarks=self._benchmarks,
            harness=harness,
            pipelines=self._packer.pipelines(),
        )

    def _number_of(self, planned: Planned) -> int:
        """Classes of device share a benchmark whose sizes do not go by the device."""
        cases = tuple(each.case.id for lineup in planned.lineups for each in lineup)
        key = planned.problem.kernel.name, frozen(planned.problem.sizes), cases
        if key not in self._numbers:
            self._numbers[key] = len(self._benchmarks)
            self._benchmarks.append(self._benchmark(planned))
        return self._numbers[key]

    def _benchmark(self, planned: Planned) -> Benchmark:
        problem, lineups = planned
        excess = problem.excess(ANY_BROWSER)
        if excess or problem.footprint > _MOST_FOOTPRINT:
            limit = f"{problem.footprint:,} bytes of buffers are past a page's limit of 2 GiB"
            raise UsageError(excess or limit)
        runnable = {x.case.id: x for lineup in lineups for x in lineup if x.job}
        packed, draws = None, []
        try:
            if jobs := {case: x.job for case, x in runnable.items() if x.job}:
                packed = self._problem(problem, jobs)
                draws = list(self._other_draws(problem, runnable))
        except CaseFailure as failure:
            why = Shortage(f"there is no reference: {failure}")
            lineups = [[Candidate(x.case, None, x.failure or why) for x in xs] for xs in lineups]
            lineups, packed = [lineup[:1] for lineup in lineups], None
            planned.lineups[:] = lineups
        cases = [each.case for each in runnable.values()]
        peers = self._peers.of(problem.kernel, cases) if self._peers and cases else ()
        return Benchmark([list(map(_packed, each)) for each in lineups], packed, draws, peers)

    def _problem(self, problem: Problem, jobs: Mapping[str, Job], name: str = "") -> PackedProblem:
        timeout = self._options.case_timeout
        reference = reference_of(problem, jobs, self._local_runner, timeout, is_timed=not name)
        if reference.own_case:  # even if it is no case here, it runs before a rewrite is blamed
            jobs = {reference.own_case: baseline_job(problem, ANY_BROWSER), **jobs}
        return self._packer.problem(problem, reference, jobs, name)

    def _other_draws(
        self, problem: Problem, candidates: Mapping[str, Candidate]
    ) -> Iterator[PackedProblem]:
        """As in `run`, a rewrite is also held to the baseline on each ordinary draw of inputs."""
        if not problem.kernel.draws:
            return
        own = baseline_job(problem, ANY_BROWSER)
        due = [x.case for x in candidates.values() if x.job and x.job.steps != own.steps]
        for draw, drawn in problem.draws[1:] if due else ():
            if draw.is_extreme:
                continue
            try:
                jobs = {
                    x.id: plan_job(drawn, drawn.kernel.variant(x.variant), x.tuning, ANY_BROWSER)
                    for x in due
                }
                yield self._problem(drawn, jobs, draw.name)
            except baseline.WroteNothing:
                pass  # as it is meant to, in an early return
            except CaseFailure as failure:
                cause = str(failure).partition("\n")[0]
                log.warning("nothing will be compared with %s: %s", draw.name, cause)


def _packed(candidate: Candidate) -> PackedCase:
    verdict = None if candidate.job else line_of(candidate.verdict).decode()
    return PackedCase(candidate.case.id, line_of(candidate.case).decode(), verdict)


def rules() -> dict[str, object]:
    """The constants that the page's code names."""
    words = set(re.findall(r"\b[A-Z][A-Z_]+\b", page_code()))
    used = words | {f"_{word}" for word in words}
    return {
        name.removeprefix("_"): value
        for module in _WITH_RULES
        for name, value in vars(module).items()
        if name in used
    } | {"SOFTWARE_NAME": adapter.SOFTWARE_NAME.pattern}
