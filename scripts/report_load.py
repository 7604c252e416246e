"""Times `portbench report` over many studies: renamed copies of one, which are then discarded."""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec
import psutil
from msgspec.structs import replace

from portbench.results import result_file
from portbench.results.records import AdapterRecord, Record
from portbench.results.result_set import ResultSet

MOST_SECONDS, MOST_BYTES = 60, 2e9

_VENDORS = ("Alpha", "Beta", "Gamma", "Delta")
_BACKENDS = ("vulkan", "dx12", "metal")


def made_up(study: ResultSet, number: int) -> Iterator[Record]:
    """The study as an adapter that does not exist, with each variant's times scaled."""
    yield replace(study.headers[study.run], run=f"copy{number}")
    for measurement in study.measurements.values():
        vendor = _VENDORS[number // 2 % len(_VENDORS)]
        adapter = replace(
            measurement.adapter,
            name=f"{vendor} Made-up GPU {number // 2}",
            vendor=vendor,
            backend=_BACKENDS[number % len(_BACKENDS)],
        )
        factor = random.Random(f"{number} {measurement.case.variant}").uniform(1, 2)
        yield from (AdapterRecord(measurement.case.adapter, adapter), measurement.case)
        for record in measurement.rounds.values():
            yield replace(record, samples=tuple(factor * seconds for seconds in record.samples))
        yield from filter(None, [measurement.verdict])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path, help="a full study of one adapter")
    parser.add_argument("--copies", type=int, default=30)
    parser.add_argument("--out", type=Path, help="keeps the report, to look at its layout")
    given = parser.parse_args()
    study = result_file.read([given.study])
    with tempfile.TemporaryDirectory() as folder:
        for number in range(given.copies):
            lines = msgspec.json.Encoder().encode_lines(made_up(study, number))
            Path(folder, f"{number}.jsonl").write_bytes(lines)
        out = given.out or Path(folder, "report")
        started, peak = time.monotonic(), 0
        command = [sys.executable, "-m", "portbench", "report", folder, "--out", str(out)]
        report = psutil.Popen(command, stdout=subprocess.DEVNULL)
        while report.poll() is None:
            peak = max(peak, report.memory_info().rss)
            time.sleep(0.05)
        seconds = time.monotonic() - started
    print(f"{given.copies} studies: {seconds:.0f} s, {peak / 1e9:.2f} GB")
    return int(bool(report.returncode) or seconds > MOST_SECONDS or peak > MOST_BYTES)


if __name__ == "__main__":
    sys.exit(main())
