"""Times `portbench report` over many result files: renamed copies of one."""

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

MOST_SECONDS, MOST_BYTES, MOST_PAGE_BYTES = 30, 600e6, 15e6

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
    parser.add_argument("study", type=Path, help="a result file of one adapter")
    parser.add_argument("--copies", type=int, default=640)
    parser.add_argument("--out", type=Path, help="keeps the report, to look at its layout")
    given = parser.parse_args()
    study = result_file.read([given.study])
    with tempfile.TemporaryDirectory() as folder:
        for number in range(given.copies):
            lines = msgspec.json.Encoder().encode_lines(made_up(study, number))
            Path(folder, f"{number}.jsonl").write_bytes(lines)
        out = given.out or Path(folder, "report")
        started, peak, busy = time.monotonic(), 0, 0.0
        command = [sys.executable, "-m", "portbench", "report", folder, "--out", str(out)]
        report = psutil.Popen(command, stdout=subprocess.DEVNULL)
        while report.poll() is None:
            peak = max(peak, report.memory_info().rss)
            busy = sum(report.cpu_times()[:2])
            time.sleep(0.05)
        seconds = time.monotonic() - started
        page = (out / "index.html").stat().st_size
    print(
        f"{given.copies} files: {seconds:.0f} s ({busy:.0f} s of CPU), {peak / 1e6:.0f} MB of "
        f"memory, a page of {page / 1e6:.1f} MB"
    )
    return int(seconds > MOST_SECONDS or peak > MOST_BYTES or page > MOST_PAGE_BYTES)


if __name__ == "__main__":
    sys.exit(main())
