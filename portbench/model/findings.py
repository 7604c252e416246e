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


class Finding(Struct, frozen=True):
    kind: Kind
    severity: Severity
    file: str
    line: int | None
    message: str
