"""What `verify` has to say of a shader: one fault or doubt, at one line."""

from typing import Literal

from msgspec import Struct

Kind = Literal[
    "race",
    "divergent-barrier",
    "out-of-range",
    "uninitialised",
    "inactive-lane",
    "lane-order",
    "no-progress",
    "float",
    "indeterminate",
    "size-dependent",
    "rejected",
    "limit",
    "driver-bug",
    "unjudged",
]
# An error is known to give a wrong answer, a hang or a refusal on some real driver. A warning is
# left open by the specification alone.
Severity = Literal["error", "warning"]


class Finding(Struct, frozen=True, omit_defaults=True):
    """A row's JSON has the first five fields. `message` says what happened, in one sentence."""

    kind: Kind
    severity: Severity
    file: str
    line: int | None
    message: str
    advice: str = ""  # what to do, where the kind's own advice does not fit
    code: str = ""  # the text of the line
    other: tuple[str, int] | None = None  # the file and line of a race's other access
    variable: str | None = None  # the memory that it is about
    between_workgroups: bool = False  # of a race or a wait
