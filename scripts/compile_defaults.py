"""Compiles the built-in kernels' defaults for every GPU, into reports/compiled.

    portbench install-compilers --mali
    python scripts/compile_defaults.py [KERNEL ...]

It lists the defaults that spill or fail, and the variants that some GPU cannot run.
"""

import gzip
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import portbench
from portbench import kernels
from portbench.analysis.compiled import is_hazard
from portbench.analysis.summary import grouped
from portbench.devices.drivers.mesa import GPUS
from portbench.model.values import show_params
from portbench.results import result_file
from portbench.results.compiled import Compiled

FOLDER = Path(__file__).parents[1] / "reports" / "compiled"

_TIMEOUT = 600  # for Mali, under qemu
_BESIDE_DEFAULTS: dict[str, list[dict[str, Any]]] = {"transpose": [{"repeats": 1001}]}


def compile_kernel(name: str) -> Path:
    runs = []
    settings: list[dict[str, Any]] = [{}, *_BESIDE_DEFAULTS.get(name, ())]
    with tempfile.TemporaryDirectory() as folder:
        for number, params in enumerate(settings):
            out = Path(folder, f"{number}.jsonl")
            portbench.inspect_kernel(
                name, gpus=list(GPUS), params=params, timeout=_TIMEOUT, out=out
            )
            runs.append(out.read_bytes())
    FOLDER.mkdir(exist_ok=True)
    path = FOLDER / f"{name}.jsonl.gz"
    path.write_bytes(gzip.compress(b"".join(runs), mtime=0))
    return path


def faults(rows: Sequence[Compiled]) -> Iterator[str]:
    for same in grouped(filter(is_hazard, rows), lambda row: (row.variant, row.shader)):
        first, gpus = same[0], ", ".join(dict.fromkeys(row.gpu for row in same))
        what = f"{first.kernel}/{first.variant} {show_params(first.sizes | first.tuning)}"
        yield f"{what} spills or fails on {gpus}"
    for same in grouped(rows, lambda row: (row.variant, row.gpu)):
        if not any(row.status == "ok" for row in same):
            first = same[0]
            yield f"{first.kernel}/{first.variant} has no default for {first.gpu}: {first.reason}"


def main() -> None:
    for name in sys.argv[1:] or kernels.names():
        rows = result_file.read([compile_kernel(name)]).compiled
        print(f"{name}: {len(rows)} rows", *faults(rows), sep="\n  ", flush=True)


if __name__ == "__main__":
    main()
