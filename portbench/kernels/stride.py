"""A strided gather: what it costs to use only a part of each cache line."""

from collections.abc import Iterator

import numpy as np

import portbench as pb
from portbench.kernels._shared import random_floats, shader, workgroups


def _gathered(p: pb.Params) -> int:
    return pb.ceil_div(p.n, p.stride)


def _data(p: pb.Params, rng: np.random.Generator) -> Iterator[pb.Given | pb.Expected]:
    start = 0
    for values in random_floats(rng, p.n):
        yield pb.Given("src", values)
        yield pb.Expected("dst", values[-start % p.stride :: p.stride])
        start += values.size


def _launch(p: pb.Params, elements: int) -> pb.Launch:
    return pb.Launch(
        pb.Dispatch(
            pb.fold(pb.ceil_div(_gathered(p), p.workgroup * elements)), (_gathered(p), p.stride)
        ),
        workgroup=p.workgroup,
        constants={"ELEMENTS": elements},
    )


kernel = pb.Kernel(
    name="stride",
    doc="Gathers every stride-th f32",
    note="Rates count useful bytes only, read and written. The memory system moves whole lines.",
    sizes={
        "n": pb.Size(lambda p, array_bytes: array_bytes // 4, "elements of the source"),
        "stride": pb.Size(
            (1, 2, 4, 8, 16, 32, 64), "distance between gathered elements", maximum=64
        ),
    },
    buffers=lambda p: {"src": pb.Input("f32", p.n), "dst": pb.Output("f32", _gathered(p))},
    data=_data,
    work=lambda p: pb.Work(8 * _gathered(p)),
    awkward=({"n": 1, "stride": 64}, {"n": 4099, "stride": 1}, {"n": 10007, "stride": 7}),
    variants=(
        pb.Variant(
            "single",
            shader("stride", "gather"),
            lambda p: _launch(p, 1),
            {"workgroup": workgroups(256, 512)},
            "one element per thread",
            template=True,
        ),
        pb.Variant(
            "batched",
            shader("stride", "gather"),
            lambda p: _launch(p, p.elements),
            {
                "workgroup": workgroups(256),
                "elements": pb.Tuning((2, 4, 8, 16), (2, 4, 8), "elements per thread"),
            },
            "several elements per thread, loaded before any is stored",
            template=True,
        ),
    ),
)
