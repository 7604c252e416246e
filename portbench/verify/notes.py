"""What `verify` says beside its findings: what it assumed, and what it did not check."""

from collections.abc import Set

from portbench.model.job import Place
from portbench.results.records import Case
from portbench.verify.comparison import OrderEffect
from portbench.verify.coverage import never_ran
from portbench.verify.examination import Examined

_MOST_FILES = 6


class Notes:
    def __init__(self, has_whole_coverage: bool) -> None:
        """A run that is resumed does not know which lines the earlier one executed."""
        self._has_whole_coverage = has_whole_coverage
        self.is_finished = False  # and so it stays after Ctrl-C
        self.lacks_a_compiler = False
        self._executable: set[Place] = set()
        self._executed: set[Place] = set()
        self._lines: list[str] = []
        self._caveats: list[str] = []

    @property
    def lines(self) -> list[str]:
        missed = never_ran(self._executable, self._executed) if self._has_whole_coverage else ()
        places = [f"{each.place.file}:{each.lines}" for each in missed]
        if len(places) > _MOST_FILES:  # as in a recording of a whole model
            places = [f"{'; '.join(places[:_MOST_FILES])}; and lines of other shaders"]
        coverage = (f"Never executed, so not checked: {each}" for each in places)
        return [*dict.fromkeys(self._lines), *coverage]

    @property
    def caveats(self) -> list[str]:
        """What the last line has to say as well."""
        return list(dict.fromkeys(self._caveats))

    def add(self, line: str, caveat: str = "") -> None:
        self._lines.append(line)
        self._caveats += [caveat] if caveat else []

    def add_caveat(self, caveat: str) -> None:
        self._caveats.append(caveat)

    def add_examined(self, examined: Examined, case: Case, warned_of: Set[Place]) -> None:
        self._executable |= examined.executable - warned_of
        self._executed |= examined.executed
        emulations = [trial.emulated for trial in examined.ordinary]
        if sampled := next(filter(None, (each.sampled for each in emulations)), None):
            count = f"{sampled.workgroups:,} of its {sampled.of:,} workgroups"
            if emulations[0].sampled:
                self.add(
                    f"{case.variant} is too large to emulate whole, so a sample ran: {count}, with "
                    "the first, the last and neighbours.",
                    "Only a sample of the workgroups ran.",
                )
            else:
                self.add(
                    f"{case.variant} ran whole on its first inputs, and on others {count} ran."
                )
        for each in emulations if case.reference == "baseline" else ():
            for name in sorted(
                n for n, x in each.order_effects.items() if x == OrderEffect.CHANGES
            ):
                why = "since it follows the order of atomic updates"
                self.add(f"Not compared between runs, {why}: `{name}`")
