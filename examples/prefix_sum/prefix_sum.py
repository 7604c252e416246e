"""An inclusive prefix sum in three passes: `portbench verify examples/prefix_sum/prefix_sum.py`."""

from collections.abc import Iterator

import numpy as np

import portbench as pb


def data(p: pb.Params, rng: np.random.Generator) -> Iterator[pb.Given | pb.Expected]:
    values = rng.integers(1, 2**32, p.n, np.uint32)
    yield pb.Given("values", values)
    yield pb.Expected("sums", values.cumsum(dtype=np.uint32))


def launch(p: pb.Params) -> pb.Launch:
    blocks = pb.ceil_div(p.n, p.workgroup)
    return pb.Launch(
        [
            pb.Dispatch(blocks, [p.n], entry="scan_blocks"),
            pb.Dispatch(1, [p.n], entry="scan_totals"),
            pb.Dispatch(blocks, [p.n], entry="add_totals"),
        ],
        scratch={"totals": pb.Scratch("u32", blocks)},
    )


kernel = pb.Kernel(
    name="prefix-sum",
    sizes={"n": pb.Size(2**20)},
    buffers=lambda p: {"values": pb.Input("u32", p.n), "sums": pb.Output("u32", p.n)},
    data=data,
    work=lambda p: pb.Work(8 * p.n),
    variants=[
        pb.Variant("doubling", ["doubling.wgsl", "passes.wgsl"], launch, {"workgroup": [32, 256]}),
        pb.Variant(
            "subgroups", ["subgroups.wgsl", "passes.wgsl"], launch, {"workgroup": [32, 256]}
        ),
    ],
)
