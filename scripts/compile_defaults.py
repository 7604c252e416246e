"""Compiles the built-in kernels' defaults for every GPU, into reports/compiled.

    portbench install-compilers --mali
    python scripts/compile_defaults.py [--gpu NAME] [KERNEL ...]

With --gpu, the rows of the other GPUs stay as they are. It lists the defaults that spill or fail,
and the variants that some GPU cannot run.
"""

import argparse
import gzip
import json
import tempfile
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import portbench
from portbench import kernels
from portbench.analysis.compiled import is_hazard
from portbench.analysis.summary import grouped
from portbench.devices.drivers import mesa
from portbench.model.values import show_params
from portbench.results import result_file
from portbench.results.compiled import Compiled

FOLDER = Path(__file__).parents[1] / "reports" / "compiled"

_TIMEOUT = 600  # for Mali, under qemu
_BESIDE_DEFAULTS: dict[str, list[dict[str, Any]]] = {
    "transpose": [{"repeats": 1001}],
    # A rule gives these shapes another form of a shader.
    "dense-transpose": [{"height": 4095, "width": 4097}],
    "laplacian": [{"nx": 501, "ny": 501, "nz": 501, "dtype": "f32"}],
    "gemv": [{"m": 4095, "n": 4097}],
    "diffusion": [{"steps": 8}, {"steps": 8, "nx": 4095, "ny": 4097, "dtype": "f32"}],
}


def rows_of_others(path: Path, gpus: Collection[str]) -> Iterator[bytes]:
    """The file's lines less those of these GPUs, and less the header of a run that has no other."""
    header = b""
    for line in gzip.decompress(path.read_bytes()).splitlines(keepends=True):
        if (gpu := json.loads(line).get("gpu")) is None:
            header = line
        elif gpu in mesa.GPUS and gpu not in gpus:
            yield header + line
            header = b""


def compile_kernel(name: str, gpus: list[str]) -> Path:
    path = FOLDER / f"{name}.jsonl.gz"
    runs = list(rows_of_others(path, gpus)) if path.exists() else []
    settings: list[dict[str, Any]] = [{}, *_BESIDE_DEFAULTS.get(name, ())]
    with tempfile.TemporaryDirectory() as folder:
        for number, params in enumerate(settings):
            out = Path(folder, f"{number}.jsonl")
            portbench.inspect_kernel(name, gpus=gpus, params=params, timeout=_TIMEOUT, out=out)
            runs.append(out.read_bytes())
    FOLDER.mkdir(exist_ok=True)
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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", default=kernels.names())
    parser.add_argument("--gpu", action="append", help="as `inspect` takes it; default: all")
    arguments = parser.parse_args()
    gpus = [gpu.name for gpu in mesa.named(arguments.gpu or mesa.GPUS)]
    for name in arguments.kernels:
        rows = result_file.read([compile_kernel(name, gpus)]).compiled
        print(f"{name}: {len(rows)} rows", *faults(rows), sep="\n  ", flush=True)


if __name__ == "__main__":
    main()
