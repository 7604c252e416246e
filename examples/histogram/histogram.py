"""A histogram with atomics: `portbench verify examples/histogram/histogram.py`."""

from collections.abc import Iterator

import numpy as np

import portbench as pb


def data(p: pb.Params, rng: np.random.Generator) -> Iterator[pb.Given | pb.Expected]:
    values = rng.integers(0, 16, p.n)
    yield pb.Given("values", values)
    yield pb.Expected("bins", np.bincount(values, minlength=16))


def launch(p: pb.Params) -> pb.Launch:
    return pb.Launch(pb.Dispatch(pb.ceil_div(p.n, p.workgroup), uniforms=[p.n]))


kernel = pb.Kernel(
    name="histogram",
    sizes={"n": pb.Size(2**20)},
    buffers=lambda p: {"values": pb.Input("u32", p.n), "bins": pb.Output("u32", 16, start="zero")},
    data=data,
    work=lambda p: pb.Work(4 * p.n),
    variants=[
        pb.Variant("atomics", "atomics.wgsl", launch, {"workgroup": [64, 256]}),
        pb.Variant("ballots", "ballots.wgsl", launch, {"workgroup": [64, 256]}),
    ],
)
