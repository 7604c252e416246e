"""The records of a result file. They hold raw samples; statistics are derived on reading."""

from dataclasses import dataclass, field
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct

from portbench.errors import Status
from portbench.model.adapter import Adapter, Timer, digest
from portbench.model.findings import Finding
from portbench.model.job import Checks
from portbench.model.values import FrozenParams, Integer, Value, Work, frozen
from portbench.results.compiled import Compiled

FORMAT_VERSION = 1

FAILURES = ("wrong", "error", "crashed", "timeout")
RETRIED = ("skipped", "crashed", "timeout")  # on resuming, since their cause may be gone

# Why a case ran: asked for, as the copy ceiling, in either phase of `tune`, or for `verify`.
# A study also has sweeps of a size with few rivals and controls, which are not ranked, and other
# shapes of a problem, which count only for advice.
Purpose = Literal["run", "ceiling", "screen", "final", "verify", "sweep", "control", "shape"]
RANKED_PURPOSES = ("run", "screen", "final")

# What outputs were compared with: the declaration's values, or the baseline shader's output.
Reference = Literal["declared", "baseline"]

Seconds = Annotated[float, Meta(ge=1e-15, le=1e6)]


def toolchain(adapter: Adapter) -> str:
    """What turns a shader into machine code there."""
    return ", ".join(filter(None, [adapter.driver, adapter.compiler]))


class Header(Struct, frozen=True, kw_only=True, tag="portbench"):
    """Opens each run. A resumed run repeats the id of the one it continues."""

    format: int = FORMAT_VERSION
    run: str
    started: str
    portbench: str
    wgpu: str
    python: str
    os: str
    quick: bool = False
    contributed: bool = False  # saved by a packed page, on someone else's device


class AdapterRecord(Struct, frozen=True, tag="adapter"):
    id: str
    adapter: Adapter


class CaseKey(NamedTuple):
    """What a case measures, on any adapter and in any run. Every other key derives from it."""

    kernel: str
    variant: str
    sizes: FrozenParams
    tuning: FrozenParams
    checks: Checks
    cold: bool
    purpose: Purpose

    def without(self, *names: str) -> tuple[object, ...]:
        """The same for cases that differ in nothing else."""
        return tuple(v for name, v in zip(self._fields, self, strict=True) if name not in names)


class Case(Struct, frozen=True, kw_only=True, tag="case"):
    """One configuration of one variant, at one size, on one adapter."""

    id: str = ""
    adapter: str
    kernel: str
    variant: str
    baseline: str
    level: str = ""  # as in the kernel's declaration
    sizes: dict[str, Value]
    scaled: tuple[str, ...] = ()  # the sizes whose defaults go by the adapter
    tuning: dict[str, Integer]
    checks: Checks = "all"
    cold: bool = False  # whether the GPU's cache was emptied before each run
    purpose: Purpose = "run"
    attempt: int = 0  # tells apart the finals of a `tune` that was resumed
    seed: int = 0
    work: Work
    footprint: Integer  # bytes of the inputs and outputs
    shader: str | None = None  # the start of the WGSL's SHA-256
    source: str | None = None  # the same for the variant's files, whatever the configuration
    problem: str | None = None  # a digest of the inputs, the reference and the buffers
    launch: str | None = None  # a digest of the job's steps, uniforms and scratch
    reference: Reference = "declared"
    baseline_job: str | None = None  # a digest of its shader and launch, if it is the reference
    calls: dict[str, Integer] = {}  # of a recording: the dispatches of each pipeline
    uses_subgroups: bool = False
    min_lanes: int = 0
    exceeds_default_limits: bool = False
    raised_limits: dict[str, Integer] = {}  # what it needs of each default limit that it passes
    is_default: bool = False  # whether `run` sweeps this configuration unasked

    @property
    def key(self) -> CaseKey:
        sizes, tuning = frozen(self.sizes), frozen(self.tuning)
        return CaseKey(
            self.kernel, self.variant, sizes, tuning, self.checks, self.cold, self.purpose
        )

    @property
    def pooled_key(self) -> CaseKey:
        """The same whether `run` or `tune` timed it."""
        return self.key._replace(purpose="run") if self.purpose in RANKED_PURPOSES else self.key

    @property
    def benchmark(self) -> tuple[object, ...]:
        """The same for the rivals of one run."""
        return (
            self.adapter,
            self.key.without("variant", "tuning", "checks"),
            self.attempt,
            self.seed,
        )

    @property
    def inputs(self) -> tuple[object, ...]:
        """The same for the cases that share their inputs and their reference."""
        return self.adapter, self.kernel, frozen(self.sizes), self.seed

    @property
    def is_planned(self) -> bool:
        """False if it was ruled out before it had a job."""
        return bool(self.shader or self.launch)

    def identity(self) -> str:
        """Its id. Resuming a file depends on these values and their order."""
        kernel, variant, sizes, tuning, checks, cold, purpose = self.key
        facts: list[object] = [
            self.adapter,
            kernel,
            variant,
            dict(sizes),
            dict(tuning),
            checks,
            purpose,
        ]
        facts += [self.attempt, self.seed]
        return digest(*facts, "cold") if cold else digest(*facts)

    def changed_in(self, other: "Case") -> str | None:
        """Names what is known to differ in another record of the same case."""
        if differ(self.shader, other.shader) or differ(self.source, other.source):
            return "shader"
        if self.work != other.work:
            return "work"
        by_baseline = "baseline" if differ(self.baseline_job, other.baseline_job) else None
        return self.declaration_changed_in(other) or by_baseline

    def declaration_changed_in(self, other: "Case") -> str | None:
        if differ(self.problem, other.problem) or self.reference != other.reference:
            return "input or reference"
        if differ(self.source, other.source):
            return None  # a launch binds what the shader uses, so it can follow an edit
        return "launch" if differ(self.launch, other.launch) else None


def differ(old: str | None, new: str | None) -> bool:
    """A digest that was not recorded differs from none."""
    return old is not None and new is not None and old != new


class Round(Struct, frozen=True, kw_only=True, gc=False, tag="round"):
    """Samples of one case. A round is recorded only after its output was verified."""

    case: str
    round: int
    worker: str  # differs for each start of a worker
    timer: Timer
    iterations: int  # runs averaged in each sample
    samples: Annotated[tuple[Seconds, ...], Meta(min_length=1)]
    parts: dict[str, float] = {}  # of a recording: the seconds of each pipeline in one run
    subgroup_size: int | None = None  # as the timed pipeline reported it
    probed_size: int | None = None  # else, what a probe with the same workgroup got
    group: str | None = None  # rounds with the same group and number were interleaved
    clock_held: bool = True  # false if the GPU ran below its best clock, even after warming


class Verdict(Struct, frozen=True, tag="verdict"):
    """Closes a case. Any status but `ok` voids its rounds."""

    case: str
    status: Status
    reason: str | None = None
    subgroup_size: int | None = None  # for a case with no rounds
    assumes_linear_lanes: bool = False  # wrong only once the emulator permutes the lanes
    unjudged: bool = False  # skipped for want of time or memory, or at a limit of the emulator
    probed_size: int | None = None
    findings: tuple[Finding, ...] = ()  # of `verify`
    verified_as: str | None = None  # a digest of the version and the flags that `verify` went by


Record = Header | AdapterRecord | Case | Round | Verdict | Compiled


@dataclass(eq=False)
class Measurement:
    """All the records of one case."""

    run: str
    adapter: Adapter
    case: Case
    rounds: dict[tuple[str, int], Round] = field(default_factory=dict)  # by worker and number
    verdict: Verdict | None = None
    contributed: bool = False

    @property
    def status(self) -> Status:
        return self.verdict.status if self.verdict else "ok"

    @property
    def workers(self) -> set[str]:
        return {record.worker for record in self.rounds.values()}

    @property
    def starts(self) -> int:
        return len(self.workers)

    @property
    def timed(self) -> bool:
        return self.status == "ok" and bool(self.rounds)

    @property
    def is_unjudged(self) -> bool:
        return bool(self.verdict and self.verdict.unjudged)

    @property
    def clock_held(self) -> bool:
        return all(record.clock_held for record in self.rounds.values())

    @property
    def subgroup_size(self) -> int | None:
        """As the pipeline reported it."""
        records = [*self.rounds.values(), self.verdict]
        return next((r.subgroup_size for r in records if r and r.subgroup_size), None)

    @property
    def probed_size(self) -> int | None:
        """For a pipeline that reports none. Without a probe of its own, it is the least probed."""
        records = [*self.rounds.values(), self.verdict]
        sizes = (r.probed_size for r in records if r and r.probed_size)
        return next(sizes, self.adapter.subgroups.size)

    def is_ruled_out_by(self, later: Case, adapter: Adapter) -> bool:
        """Whether this case had a launch and now has none, through no change of the adapter."""
        is_as_able = adapter.error is None and adapter.limits == self.adapter.limits
        return self.case.launch is not None and not later.is_planned and is_as_able
