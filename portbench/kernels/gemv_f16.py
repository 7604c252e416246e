"""gemv with the weights in f16 and the sums in f32, as a language model runs it."""

import dataclasses

from portbench.kernels import gemv
from portbench.kernels._fitted_gemv import fitted
from portbench.kernels._shared import shader, workgroups
from portbench.model.kernel import Launch, Params, Variant
from portbench.model.resources import Input
from portbench.model.values import Work


def _thread(p: Params) -> Launch:
    return gemv.over_rows(p, p.workgroup, {"ROW_MAJOR": p.layout == "row"})


kernel = dataclasses.replace(
    gemv.kernel,
    name="gemv-f16",
    doc="Computes y = alpha A x + beta y, with A in f16 and all else in f32",
    buffers=lambda p: {**gemv.kernel.buffers(p), "a": Input("f16", p.m * p.n, align=4)},
    work=lambda p: Work(2 * p.m * p.n + 4 * (2 * p.m + p.n)),
    variants=(
        Variant(
            "thread",
            shader("gemv", "thread_f16"),
            _thread,
            {"workgroup": workgroups(64, 256)},
            "a thread per row",
            template=True,
        ),
        fitted(gemv.ALPHA, gemv.BETA, halves=True),
    ),
    experiments=lambda study: gemv.experiments(study, rivals={}),
)
