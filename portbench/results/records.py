"""The records of a result file. They hold raw samples; statistics are derived on reading."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from msgspec import Meta, Struct

from portbench.model.adapter import Adapter, Timer, digest
from portbench.model.job import Checks
from portbench.model.values import Integer, Value, Work

FORMAT_VERSION = 1

Status = Literal["ok", "skipped", "wrong", "error", "crashed", "timeout"]
FAILURES = ("wrong", "error", "crashed", "timeout")

# Why a case ran: asked for, as the copy ceiling, in either phase of `tune`, or for `verify`.
# A study also has sweeps of a size with few rivals, and controls. Neither kind is ranked.
Purpose = Literal["run", "ceiling", "screen", "final", "verify", "sweep", "control"]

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


class AdapterRecord(Struct, frozen=True, tag="adapter"):
    id: str
    adapter: Adapter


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
    uses_subgroups: bool = False
    min_lanes: int = 0
    exceeds_default_limits: bool = False
    is_default: bool = False  # whether `run` sweeps this configuration unasked

    def identity(self) -> str:
        return digest(
            self.adapter,
            self.kernel,
            self.variant,
            self.sizes,
            self.tuning,
            self.checks,
            self.purpose,
            self.attempt,
            self.seed,
            *(["cold"] if self.cold else []),
        )


class Round(Struct, frozen=True, kw_only=True, gc=False, tag="round"):
    """Samples of one case. A round is recorded only after its output was verified."""

    case: str
    round: int
    worker: str  # differs for each start of a worker
    timer: Timer
    iterations: int  # runs averaged in each sample
    samples: Annotated[tuple[Seconds, ...], Meta(min_length=1)]
    subgroup_size: int | None = None  # as the timed pipeline reported it
    clock_held: bool = True  # false if the GPU ran below its best clock, even after warming


class Verdict(Struct, frozen=True, tag="verdict"):
    """Closes a case. Any status but `ok` voids its rounds."""

    case: str
    status: Status
    reason: str | None = None
    subgroup_size: int | None = None  # for a case with no rounds
    assumes_linear_lanes: bool = False  # wrong only once the emulator permutes the lanes
    unjudged: bool = False  # skipped for want of time or memory, or at a limit of the emulator


Record = Header | AdapterRecord | Case | Round | Verdict


@dataclass
class Measurement:
    """All the records of one case."""

    run: str
    adapter: Adapter
    case: Case
    rounds: dict[int, Round] = field(default_factory=dict)
    verdict: Verdict | None = None

    @property
    def status(self) -> Status:
        return self.verdict.status if self.verdict else "ok"

    @property
    def starts(self) -> int:
        return len({record.worker for record in self.rounds.values()})

    @property
    def timed(self) -> bool:
        return self.status == "ok" and bool(self.rounds)
