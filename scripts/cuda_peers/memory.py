"""NVIDIA's libraries as peers of the memory kernels, each on 1 GiB of f32."""

import cupy
import numpy as np
from cupy_backends.cuda.libs import cublas

from cuda_peers.peer import Arrays, Benchmark, Peer, Run, Target
from portbench import Params
from portbench.kernels.gemv import ALPHA, BETA

# cuBLAS takes its scalars by address.
_ONE, _ZERO, _ALPHA, _BETA = (np.array(value, np.float32) for value in (1, 0, ALPHA, BETA))


def _cub_sum(p: Params, arrays: Arrays) -> Run:
    cupy._core.set_routine_accelerators(["cub"])  # makes `sum` call cub::DeviceReduce
    return lambda: arrays["src"].sum()


def _geam(p: Params, arrays: Arrays) -> Run:
    handle = cupy.cuda.device.get_cublas_handle()
    src, dst = arrays["src"].data.ptr, arrays["dst"].data.ptr
    # To cuBLAS, which is column-major, `src` is width x height and `dst` height x width.
    return lambda: cublas.sgeam(
        *(handle, cublas.CUBLAS_OP_T, cublas.CUBLAS_OP_N, p.height, p.width),
        *(_ONE.ctypes.data, src, p.width, _ZERO.ctypes.data, dst, p.height, dst, p.height),
    )


def _gemv(p: Params, arrays: Arrays) -> Run:
    handle = cupy.cuda.device.get_cublas_handle()
    a, x, y = (arrays[name].data.ptr for name in ("a", "x", "result"))
    if p.layout == "row":
        operation, rows, columns = cublas.CUBLAS_OP_T, p.n, p.m
    else:
        operation, rows, columns = cublas.CUBLAS_OP_N, p.m, p.n
    return lambda: cublas.sgemv(
        *(handle, operation, rows, columns),
        *(_ALPHA.ctypes.data, a, rows, x, 1, _BETA.ctypes.data, y, 1),
    )


_GEMV = Peer("cublas", _gemv, reset=lambda arrays: cupy.copyto(arrays["result"], arrays["y"]))
_SQUARE, _RAGGED = (16384, 16384), (16383, 16385)

BENCHMARKS = [
    Benchmark("copy", {"n": 2**28}, [], [Target("memcpy", 1.0)]),
    Benchmark("copy", {"n": 16383 * 16385}, [], [Target("memcpy", 0.9)]),
    Benchmark("reduce", {"n": 2**28}, [Peer("cub", _cub_sum)], [Target("cub", 0.99)]),
    Benchmark("reduce", {"n": 16383 * 16385}, [Peer("cub", _cub_sum)], [Target("cub", 0.9)]),
    *(
        Benchmark(
            "dense-transpose",
            {"height": height, "width": width},
            [Peer("geam", _geam)],
            [Target("geam", at_least)],
        )
        for (height, width), at_least in ((_SQUARE, 0.98), (_RAGGED, 0.9))
    ),
    *(
        Benchmark(
            "gemv",
            {"m": m, "n": n, "layout": layout},
            [_GEMV],
            [Target("cublas", 1.0 if (m, n) == _SQUARE else 0.9)],
        )
        for m, n in (_SQUARE, _RAGGED, (262144, 1024), (1024, 262144))
        for layout in ("row", "column")
    ),
]
