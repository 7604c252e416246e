"""cuBLAS as the peer of gemv, with weights in f32 and in f16."""

import ctypes
import itertools

import cupy

from cuda_peers.libraries import AS_IS, COMPUTE_F32, DEFAULT_ALGORITHM, F16, F32, TRANSPOSED, cublas
from cuda_peers.memory import RAGGED, SQUARE
from cuda_peers.peer import NEAR_OUR_BEST, Arrays, Benchmark, Mean, Peer, Run, Target
from portbench import Params
from portbench.kernels.gemv import ALPHA, BETA

_LAYOUTS = ("row", "column")
_SHAPES = (
    (1024, 1024),
    (3072, 3072),
    (4096, 4096),
    (4096, 11008),
    (11008, 4096),
    (32000, 4096),
    (128, 500000),
    (500000, 32),
    (6001, 5003),
)
_MORE_SHAPES = ((2048, 2048), (2047, 2049), (1024, 16384), (8192, 1024), (67, 100003))


def _as_stored(p: Params) -> tuple[int, int, int]:
    """The operation, rows and columns of A to cuBLAS, which is column-major."""
    return (TRANSPOSED, p.n, p.m) if p.layout == "row" else (AS_IS, p.m, p.n)


def _sgemv(p: Params, arrays: Arrays) -> Run:
    operation, rows, columns = _as_stored(p)
    return cublas(
        *("cublasSgemv_v2", operation, rows, columns),
        *(ALPHA, arrays["a"], rows, arrays["x"], 1, BETA, arrays["result"], 1),
    )


def _half_gemv(p: Params, arrays: Arrays) -> Run:
    """cuBLAS has this only for batches, and wants x in f16 too. That is exact for our data."""
    operation, rows, columns = _as_stored(p)
    x, stride = arrays["x"].astype("float16"), ctypes.c_longlong(0)
    return cublas(
        *("cublasHSSgemvStridedBatched", operation, rows, columns, ALPHA),
        *(arrays["a"], rows, stride, x, 1, stride, BETA, arrays["result"], 1, stride, 1),
    )


def _half_gemm(p: Params, arrays: Arrays) -> Run:
    operation, rows, _ = _as_stored(p)
    return cublas(
        *("cublasGemmEx", operation, AS_IS, p.m, 1, p.n, ALPHA),
        *(arrays["a"], F16, rows, arrays["x"].astype("float16"), F16, p.n),
        *(BETA, arrays["result"], F32, p.m, COMPUTE_F32, DEFAULT_ALGORITHM),
    )


def _restore_y(arrays: Arrays) -> None:
    cupy.copyto(arrays["result"], arrays["y"])


_F32_PEERS = [Peer("cublas", _sgemv, reset=_restore_y)]
_F16_PEERS = [
    Peer("cublas", _half_gemv, {"gemm": 0}, _restore_y),
    Peer("cublas", _half_gemm, {"gemm": 1}, _restore_y),
]
_OVER_SHAPES = {
    "gemv": (_F32_PEERS, Target("cublas", 0.93, mean=Mean("gemv", 1.03))),
    "gemv-f16": (_F16_PEERS, Target("cublas", mean=Mean("gemv-f16", 1.0))),
}


def _for_advised(kernel: str, m: int, n: int, cold: bool = False) -> list[Target]:
    if cold or m * n < 2**22:  # under 16 MiB, the cost of a launch decides
        return []
    against_cublas = Target("cublas", 0.9, mean=Mean("gemv, advised", 1.05), advised=True)
    return [against_cublas, NEAR_OUR_BEST] if kernel == "gemv" else [NEAR_OUR_BEST]


BENCHMARKS = [
    *(
        Benchmark(
            "gemv",
            {"m": m, "n": n, "layout": layout},
            _F32_PEERS,
            [Target("cublas", 1.0 if (m, n) == SQUARE else 0.9), *_for_advised("gemv", m, n)],
            finalists=None if (m, n) == SQUARE else 1,
        )
        for (m, n), layout in itertools.product(
            (SQUARE, RAGGED, (262144, 1024), (1024, 262144), *_MORE_SHAPES), _LAYOUTS
        )
    ),
    *(
        Benchmark(
            kernel,
            {"m": m, "n": n, "layout": layout},
            peers,
            [target, *_for_advised(kernel, m, n, cold)],
            cold,
            finalists=1,
        )
        for kernel, (peers, target) in _OVER_SHAPES.items()
        for (m, n), layout, cold in itertools.product(_SHAPES, _LAYOUTS, (False, True))
    ),
]
