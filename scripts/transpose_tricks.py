"""Counts what the bit transposes' two tricks for NVIDIA cost on other GPUs, in instructions.

It compiles `shuffle` and `register` as they are, then with constant masks in place of uniform ones,
with plain shifts and blends in place of the multiply-add swaps, and with both changes.
"""

import dataclasses
import tempfile
from pathlib import Path

from tabulate import tabulate

import portbench
from portbench import kernels, wgsl
from portbench.devices.drivers.mesa import GPUS

CONSTANT_MASKS = {
    "return masks[firstTrailingBit(distance)];": "return 0xFFFFFFFFu / ((1u << distance) + 1u);",
}
PLAIN_SWAPS = {
    "rows[upper] += (lower - swapped) << distance;": (
        "rows[upper] = blend(rows[upper], lower << distance, low_columns(distance));"
    ),
    "(other * select(1u, 1u << distance, is_upper))": "(other << select(0u, distance, is_upper))",
}
CHANGES = {
    "as is": {},
    "constant masks": CONSTANT_MASKS,
    "plain swaps": PLAIN_SWAPS,
    "both": CONSTANT_MASKS | PLAIN_SWAPS,
}
TUNINGS = {"shuffle": {"rows": 4}, "register": {}}


def changed(variant: portbench.Variant, name: str, folder: Path) -> portbench.Variant:
    text = "\n".join(wgsl.read_template(Path(str(path))) for path in variant.shaders)
    for old, new in CHANGES[name].items():
        if old not in text:
            raise SystemExit(f"{variant.name} no longer has `{old}`")
        text = text.replace(old, new)
    (path := folder / f"{variant.name} {name}.wgsl").write_text(text)
    return portbench.Variant(name, path, variant.launch, variant.tuning, template=True)


def main() -> None:
    transpose = kernels.find_kernel("transpose")
    for variant in (each for each in transpose.variants if each.name in TUNINGS):
        with tempfile.TemporaryDirectory() as folder:
            variants = [changed(variant, name, Path(folder)) for name in CHANGES]
            rows = portbench.inspect_kernel(
                dataclasses.replace(transpose, variants=variants),
                gpus=list(GPUS),
                params={"repeats": 1001, "block": 32, "workgroup": 128, **TUNINGS[variant.name]},
            )
        table = [[gpu, *(row.instructions for row in rows if row.gpu == gpu)] for gpu in GPUS]
        print(tabulate(table, [variant.name, *CHANGES], tablefmt="github"), end="\n\n")


if __name__ == "__main__":
    main()
