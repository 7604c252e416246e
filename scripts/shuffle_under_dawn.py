"""Finds what makes the classic shuffle transpose slower under Dawn than under wgpu.

Tint turns each shuffle into `select(0, shuffled, source_lane <= last_lane)`, and naga does not.
This gives wgpu that guard, and takes it and other things away from Dawn, one at a time.

On an H100 the guard alone costs about as much as the gap between the two. But wgpu with both the
guard and its loop counter is slower than Dawn with both, for a reason that we have not found.
"""

import argparse
import dataclasses
import math
import os
import re
import sys
import tempfile
from pathlib import Path

from tabulate import tabulate

import portbench as pb
from portbench import kernels
from portbench.devices.wgpu.protocol import TOGGLES_VARIABLE
from portbench.wgsl import read_template

_GUARD = """
var<private> own_lane: u32;
var<private> last_lane: u32;

fn guarded_shuffle(value: u32, mask: u32) -> u32 {
    return select(0u, subgroupShuffleXor(value, mask), (own_lane ^ mask) <= last_lane);
}
"""
_SET_UP = " own_lane = subgroupExclusiveAdd(1u); last_lane = subgroupAdd(1u) - 1u;"
_TOGGLES = {
    "": "as it is",
    "disable_robustness": "with no guard and no loop counter",
    "-use_spirv_reconvergence_mode": "without maximal reconvergence",
    "-use_vulkan_memory_model": "without Vulkan's memory model",
}


def with_guard(shuffle: pb.Variant, folder: Path) -> pb.Variant:
    text = "\n".join(read_template(path) for path in shuffle.shaders if isinstance(path, Path))
    text, shuffles = re.subn(r"subgroupShuffleXor(?=\()", "guarded_shuffle", text)
    text, entries = re.subn(r"fn main\b[^{]*\{", lambda found: found[0] + _SET_UP, text)
    assert shuffles and entries == 1
    path = folder / "guarded.wgsl"
    path.write_text(text + _GUARD)
    return pb.Variant("guarded", path, shuffle.launch, shuffle.tuning, template=shuffle.template)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="sizes for a software driver")
    small = parser.parse_args().small
    params = {"repeats": 1001, "workgroup": 256, "rows": 1}
    params |= {"matrices": 64, "block": 8} if small else {"matrices": 2**16, "block": 32}

    transpose = kernels.builtin("transpose")
    shuffle = next(variant for variant in transpose.variants if variant.name == "shuffle")
    seconds = {}

    def note(title: str, result: pb.Result) -> None:
        print(f"{title}: {result.status}: {result.seconds or result.reason}", file=sys.stderr)
        seconds[title] = result.seconds or math.nan

    with tempfile.TemporaryDirectory() as folder:
        both = dataclasses.replace(transpose, variants=(shuffle, with_guard(shuffle, Path(folder))))
        for result in pb.run_kernel(both, params=params, checks=["all", "none"], ceiling=False):
            guard = "with Tint's guard" if result.variant == "guarded" else "as it is"
            note(
                f"wgpu, {guard}" + (", no loop counter" if result.checks == "none" else ""), result
            )
    for toggles, title in _TOGGLES.items():
        os.environ[TOGGLES_VARIABLE] = toggles
        (result,) = pb.run_kernel(
            transpose, variants="shuffle", params=params, adapters="dawn", ceiling=False
        )
        note(f"Dawn, {title}", result)

    usual = seconds["wgpu, as it is"]
    rows = [(title, f"{each * 1e6:.1f}", f"{usual / each:.3f}") for title, each in seconds.items()]
    print(result.adapter)
    print(tabulate(rows, ["Shuffle", "us", "Speed against wgpu"], "github", disable_numparse=True))


if __name__ == "__main__":
    main()
