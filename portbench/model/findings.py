"""What `verify` has to say of a shader: one fault or doubt, at one line."""

import re
from collections.abc import Iterable
from typing import Literal, get_args

from msgspec import Struct

from portbench.errors import unknown
from portbench.model.settings import split_list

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

ADVICE: dict[Kind, str] = {
    "race": "put a barrier between the two accesses, or use atomics; only the end of a dispatch "
    "orders one workgroup's stores before another's loads",
    "divergent-barrier": "move the barrier to where every invocation of the workgroup reaches it",
    "out-of-range": "guard the access with `if`, or drop what was read with `select`",
    "uninitialised": "store to it first; wgpu-native does not zero workgroup memory",
    "inactive-lane": "make the call where every lane is active, and read only lanes that exist",
    "lane-order": "index by subgroup_id and subgroup_invocation_id",
    "no-progress": "bound the wait and then do the work here, or split it into two dispatches",
    "float": "keep the operation within its range, or compute it another way",
    "indeterminate": "do not let this value be stored, branched on or used as an index",
    "size-dependent": "take the size from subgroup_size, or declare `min_lanes`",
    "rejected": "browsers refuse the whole module until this is mended",
    "limit": "lower it, or request the limit when you create the device and keep a fallback",
    "driver-bug": "write it another way",
    "unjudged": "try smaller sizes, or a longer --timeout",
}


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

    @property
    def headline(self) -> str:
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        return f"{place}: {self.kind}: {self.message}"

    @property
    def identity(self) -> tuple[object, ...]:
        """The same wherever one fault shows, although its message may hold other numbers."""
        places = {(self.file, self.line), self.other}
        has_no_variable = self.kind in ("unjudged", "rejected")
        about = re.sub(r"\d+", "", self.message) if has_no_variable else self.variable
        return self.kind, frozenset(places), about

    def brief(self) -> "Finding":
        return Finding(self.kind, self.severity, self.file, self.line, self.message)


def kinds_named(names: Iterable[str]) -> frozenset[Kind]:
    """Takes `race`, `Lane_Order` or `race,limit`, and the American `uninitialized`."""
    kinds: dict[str, Kind] = {kind: kind for kind in get_args(Kind)}
    typed = (name.lower().replace("_", "-").replace("ized", "ised") for name in split_list(names))
    found = set()
    for name in typed:
        if name not in kinds:
            raise unknown("kind of finding", name, kinds)
        found.add(kinds[name])
    return frozenset(found)
