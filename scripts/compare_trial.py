"""Measures `portbench compare` on this machine: its false alarms, and what it catches.

It repeats one run unchanged, and then with a shader that does 5% more transposes.
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from statistics import median

from portbench.analysis.compare import REGRESSIONS, Comparison, compare
from portbench.results import result_file
from portbench.results.result_set import ResultSet

THRESHOLD = 0.02
MOST_FALSE_ALARMS = 1 / 20

_STORE = "    store_rows(first_row);\n"
# An even number of further transposes leaves the answer as it was: 52 of them after 1,001.
_DETOUR = """    for (var i = 0u; i < params.repeats / 38u * 2u; i++) {
        swap_by_shuffle(thread, 16u);
        swap_by_shuffle(thread, 8u);
        swap_in_registers();
    }
"""


def portbench(*arguments: str | Path) -> str:
    command = [sys.executable, "-m", "portbench", *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def measure(shader: Path, out: Path, options: list[str]) -> ResultSet:
    rivals = ["--variant", str(shader), "--variant", "threadgroup,shuffle,register"]
    portbench("run", "transpose", *rivals, "--no-ceiling", "--out", out, *options)
    return result_file.read([out])


def tally(pairs: list[list[Comparison]]) -> str:
    counts = Counter(row.verdict for rows in pairs for row in rows if row.ratio)
    return ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())


def alarms(pairs: list[list[Comparison]]) -> int:
    return sum(any(row.verdict in REGRESSIONS for row in rows) for rows in pairs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=20, help="of identical runs")
    parser.add_argument("--slowed", type=int, default=5, help="runs of the slower shader")
    parser.add_argument("--adapter", help="as for portbench")
    parser.add_argument("--quick", action="store_true", help="as for portbench")
    parser.add_argument("--out", type=Path, help="a new folder, to keep the result files in")
    given = parser.parse_args()
    adapter = ["--adapter", given.adapter] if given.adapter else []
    options = adapter + ["--quick"] * given.quick

    with tempfile.TemporaryDirectory() as scratch:
        folder, shader = given.out or Path(scratch), Path(scratch, "trial.wgsl")
        source = portbench("source", "transpose", "--variant=shuffle", "--set=rows=8", *adapter)
        shader.write_text(source)
        same = [
            measure(shader, folder / f"same-{n}.jsonl", options) for n in range(given.pairs + 1)
        ]
        shader.write_text(source.replace(_STORE, _DETOUR + _STORE))
        slow = [measure(shader, folder / f"slow-{n}.jsonl", options) for n in range(given.slowed)]

    in_turn = [compare(*pair, THRESHOLD) for pair in itertools.pairwise(same)]
    in_all = [compare(*pair, THRESHOLD) for pair in itertools.permutations(same, 2)]
    for name, pairs in (("successive", in_turn), ("all ordered", in_all)):
        print(f"{name} pairs: {alarms(pairs)} false alarms in {len(pairs)}; cases: {tally(pairs)}")
    slowed = [
        row
        for pair in itertools.product(same, slow)
        for row in compare(*pair, THRESHOLD)
        if row.changed and row.params["repeats"] != 1
    ]
    slowdown = median(row.ratio.value for row in slowed if row.ratio) - 1
    print(f"a slowdown of {slowdown:.1%}, in {len(slowed)} pairs: {tally([slowed])}")
    missed = any(row.verdict != "slower" and not row.software for row in slowed)
    return int(missed or alarms(in_turn) > MOST_FALSE_ALARMS * len(in_turn))


if __name__ == "__main__":
    sys.exit(main())
