"""The study's control: a bit transpose whose repeats a compiler may fold. It is never ranked."""

import dataclasses

import portbench as pb
from portbench.kernels import transpose
from portbench.kernels._shared import shaders

_CHAINED = next(variant for variant in transpose.kernel.variants if variant.name == "shuffle")

kernel = dataclasses.replace(
    transpose.kernel,
    name="transpose-foldable",
    data=lambda p, rng: transpose.kernel.data(pb.Params(**vars(p) | {"repeats": 1}), rng),
    variants=(
        pb.Variant(
            _CHAINED.name,
            shaders("transpose", "foldable", "swap_by_shuffle", "swap", "common", subgroups=True),
            _CHAINED.launch,
            _CHAINED.tuning,
            template=True,
        ),
    ),
)
