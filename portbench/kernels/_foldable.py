"""The study's control: a bit transpose whose repeats a compiler may fold. It is never ranked."""

import dataclasses

import portbench as pb
from portbench.kernels import transpose


def _foldable(chained: pb.Variant) -> pb.Variant:
    main, *helpers = chained.shaders
    shaders = [main.with_name(f"foldable_{main.name}"), *helpers]
    return pb.Variant(chained.name, shaders, chained.launch, chained.tuning, template=True)


kernel = dataclasses.replace(
    transpose.kernel,
    name="transpose-foldable",
    data=lambda p, rng: transpose.kernel.data(pb.Params(**vars(p) | {"repeats": 1}), rng),
    variants=[_foldable(v) for v in transpose.kernel.variants if v.name in ("shuffle", "register")],
)
