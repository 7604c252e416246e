"""Times a few cases through `--adapter dawn`, and through the page's own code under Node.

Both are Dawn on the same GPU, so the times should agree, also when the page gets timestamps that
are rounded as Chrome rounds them. It needs a POSIX shell, Node 20, and npm's `webgpu`.
"""

import argparse
import math
import shlex
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from tabulate import tabulate

import portbench as pb

MOST_DIFFERENCE = 0.03

_ROOT = Path(__file__).resolve().parents[1]


class Case(NamedTuple):
    title: str
    kernel: str
    variant: str
    params: dict[str, Any]


def cases(small: bool) -> list[Case]:
    shrink = 256 if small else 1
    chained = {"repeats": 1001, "matrices": 2**15 // shrink, "block": 8 if small else 32}
    one_row = {"workgroup": 256, "rows": 1}
    histogram = str(_ROOT / "examples" / "histogram" / "histogram.py")
    return [
        Case("long, compute-bound", "transpose", "shuffle", chained | one_row),
        Case(
            "memory-bound",
            "transpose",
            "threadgroup",
            {"repeats": 1, "matrices": 2**19 // shrink, **one_row},
        ),
        Case(
            "short",
            "transpose",
            "threadgroup",
            {"repeats": 1, "matrices": 2**13 // shrink, **one_row},
        ),
        Case(
            "reset before each run", histogram, "atomics", {"n": 2**22 // shrink, "workgroup": 256}
        ),
    ]


def node_as_browser(folder: Path, node: str, library: Path, timestamps: str) -> str:
    """portbench starts it as it would start a browser, with the page's address last."""
    command = [node, str(_ROOT / "scripts" / "page_under_node.mjs"), str(library), timestamps]
    path = folder / timestamps
    path.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    path.chmod(0o755)
    return f"browser:{path}"


def measured(case: Case, adapter: str) -> pb.Result:
    (result,) = pb.run_kernel(
        case.kernel, variants=case.variant, params=case.params, adapters=adapter, ceiling=False
    )
    took = f"{result.seconds * 1e6:.2f} us by {result.timer}" if result.seconds else result.reason
    print(f"{case.title}, {Path(adapter).name}: {result.status}: {took}", file=sys.stderr)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="dawn.node, from the `webgpu` package")
    parser.add_argument("--node", default="node")
    parser.add_argument("--small", action="store_true", help="sizes for a software driver")
    arguments = parser.parse_args()

    rows, agree = [], True
    with tempfile.TemporaryDirectory() as folder:
        pages = [
            node_as_browser(Path(folder), arguments.node, arguments.library.resolve(), timestamps)
            for timestamps in ("exact", "rounded")
        ]
        for case in cases(arguments.small):
            dawn, *in_page = (measured(case, adapter) for adapter in ["dawn", *pages])
            usual = dawn.seconds or math.nan
            ratios = [(result.seconds or math.nan) / usual for result in in_page]
            agree &= all(abs(ratio - 1) <= MOST_DIFFERENCE for ratio in ratios)
            rows.append([case.title, f"{usual * 1e6:.2f}", *(f"{ratio:.3f}" for ratio in ratios)])
    print(f"{dawn.adapter}; the page's time over that of --adapter dawn")
    print(tabulate(rows, ["Case", "Dawn, us", "Exact", "Rounded"], "github", disable_numparse=True))
    if not agree:
        sys.exit(f"some differ by more than {MOST_DIFFERENCE:.0%}")


if __name__ == "__main__":
    main()
