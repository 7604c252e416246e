"""What a report of some studies tells its readers to ship."""

from collections.abc import Sequence
from pathlib import Path

from portbench.analysis.compiled import known_rows
from portbench.analysis.platforms import gather
from portbench.analysis.recommend import Advisor
from portbench.analysis.workloads import advisable, find_workloads
from portbench.results import result_file
from portbench.results.records import Case

STUDIES = Path(__file__).parents[2] / "reports" / "studies"


class Advice:
    def __init__(self, files: Sequence[Path]) -> None:
        result_set = result_file.read(files)
        workloads = advisable(find_workloads(gather(result_set)))
        advisor = Advisor(workloads, known_rows(result_set))
        overall = (x for x in advisor.recommendations() if x.basis == "hardware" and not x.sizes)
        self._shipped = {each.kernel: each.shipped for each in overall}

    def has(self, case: Case) -> bool:
        """Of a pair, only the first that is advised for these sizes counts."""
        for choice in self._shipped.get(case.kernel, ()):
            if any(sizes.items() <= case.sizes.items() for sizes in choice.used_at):
                return (choice.variant, choice.tuning) == (case.variant, case.tuning)
        return False
