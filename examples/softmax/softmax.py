"""The softmax of each row of a matrix: `portbench verify examples/softmax/softmax.py`."""

from collections.abc import Iterator

import numpy as np

import portbench as pb


def data(p: pb.Params, rng: np.random.Generator) -> Iterator[pb.Given | pb.Expected]:
    logits = rng.uniform(-4, 4, (p.rows, p.columns)).astype(np.float32)
    weights = np.exp(logits.astype(np.float64))
    expected = weights / weights.sum(axis=1, keepdims=True)
    yield pb.Given("logits", logits)
    # WGSL allows exp 3 + 2|x| ulps, which enter twice. The sum adds at most one for each term.
    yield pb.Expected("result", expected, tolerance=expected * (48 + p.columns) * 2.0**-23)


def launch(p: pb.Params) -> pb.Launch:
    return pb.Launch(pb.Dispatch(groups=p.rows, uniforms=[p.columns]))


kernel = pb.Kernel(
    name="softmax",
    sizes={"rows": pb.Size(1024, maximum=65_535), "columns": pb.Size(1000)},
    buffers=lambda p: {
        "logits": pb.Input("f32", p.rows * p.columns),
        "result": pb.Output("f32", p.rows * p.columns),
    },
    data=data,
    work=lambda p: pb.Work(8 * p.rows * p.columns),
    variants=[
        pb.Variant("tree", ["tree.wgsl", "rows.wgsl"], launch, {"workgroup": [32, 128]}),
        pb.Variant("subgroups", ["subgroups.wgsl", "rows.wgsl"], launch, {"workgroup": [32, 128]}),
    ],
)
