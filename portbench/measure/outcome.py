"""What came of verifying or timing a job once."""

from msgspec import Struct

from portbench.errors import CaseFailure, Status
from portbench.model.adapter import Timer
from portbench.results.records import Verdict


class Outcome(Struct, kw_only=True):
    """It has samples only if the output was right."""

    status: Status = "ok"
    reason: str | None = None
    referral: str = ""  # follows `reason`, and sends the user of another command to `verify`
    output: str | None = None  # the one that was wrong
    unjudged: bool = False
    advice: str = ""  # about `reason`, where more time would not help
    subgroup_size: int | None = None  # as the pipeline reported it
    probed_size: int | None = None  # else, what a probe with the same workgroup got
    timer: Timer = "wall"
    iterations: int = 0
    samples: tuple[float, ...] = ()  # seconds per run
    parts: dict[str, float] = {}  # of a recording: each pipeline's seconds per run
    clock_held: bool = True
    worker: str = ""

    @classmethod
    def of(cls, failure: CaseFailure) -> "Outcome":
        return cls(
            status=failure.status,
            reason=str(failure),
            unjudged=failure.unjudged,
            advice=failure.advice,
        )

    def verdict(self, case: str) -> Verdict:
        return Verdict(
            case,
            self.status,
            self.reason and self.reason + self.referral,
            subgroup_size=self.subgroup_size,
            probed_size=self.probed_size,
            unjudged=self.unjudged,
        )
