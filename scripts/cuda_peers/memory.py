"""NVIDIA's libraries and PyTorch as peers of the memory kernels."""

from typing import Any

from cuda_peers.graphs import stream
from cuda_peers.libraries import AS_IS, TRANSPOSED, cub, cublas
from cuda_peers.peer import NEAR_OUR_BEST, Arrays, Benchmark, Mean, Peer, Run, Target
from portbench import Params

SQUARE, RAGGED = (16384, 16384), (16383, 16385)
_TRANSPOSED_SHAPES = (
    (4, 8000009),
    (8000009, 4),
    (1000003, 24),
    (2160, 3840),
    (3001, 6007),
    (256, 250000),
)
_MORE_SHAPES = ((3, 5000011), (5000011, 3), (2047, 2049), (2048, 2048), (150001, 100), (12289, 771))
_SCANNED = (300_000, 1_000_003, 3_000_000, 10_000_019, 2**25 + 1)


def _geam(p: Params, arrays: Arrays) -> Run:
    src, dst = arrays["src"], arrays["dst"]
    # To cuBLAS, which is column-major, `src` is width x height and `dst` height x width.
    return cublas(
        *("cublasSgeam", TRANSPOSED, AS_IS, p.height, p.width),
        *(1.0, src, p.width, 0.0, dst, p.height, dst, p.height),
    )


def _torch_copy(p: Params, arrays: Arrays) -> Run:
    import torch

    def matrix(name: str, rows: int) -> Any:
        return torch.as_tensor(arrays[name].reshape(rows, -1), device="cuda")

    torch.cuda.set_stream(torch.cuda.ExternalStream(stream().ptr))
    src, dst = matrix("src", p.height), matrix("dst", p.width)
    return lambda: dst.copy_(src.t())


def _cub(function: str) -> Peer:
    return Peer("cub", lambda p, arrays: cub(function, arrays["src"], arrays["dst"]))


def _transpose(
    shape: tuple[int, int], at_least: float | None, finalists: int | None = None
) -> Benchmark:
    return Benchmark(
        "dense-transpose",
        {"height": shape[0], "width": shape[1]},
        [Peer("geam", _geam), Peer("pytorch", _torch_copy)],
        [
            Target("geam,pytorch", at_least),
            Target("geam,pytorch", 0.9, mean=Mean("dense-transpose, advised", 1.05), advised=True),
            NEAR_OUR_BEST,
        ],
        finalists=finalists,
    )


_SCAN_TARGETS = [Target("cub", 0.85), Target("cub", 0.85, advised=True), NEAR_OUR_BEST]

BENCHMARKS = [
    Benchmark("copy", {"n": 2**28}, [], [Target("memcpy", 1.0)]),
    Benchmark("copy", {"n": 16383 * 16385}, [], [Target("memcpy", 0.9)], finalists=1),
    Benchmark("reduce", {"n": 2**28}, [_cub("sum")], [Target("cub", 0.99)]),
    Benchmark("reduce", {"n": 16383 * 16385}, [_cub("sum")], [Target("cub", 0.9)], finalists=1),
    Benchmark("scan", {"n": 2**27}, [_cub("scan")], [*_SCAN_TARGETS, Target("ceiling")]),
    *(Benchmark("scan", {"n": n}, [_cub("scan")], _SCAN_TARGETS, finalists=1) for n in _SCANNED),
    _transpose(SQUARE, 0.98),
    _transpose(RAGGED, 0.9),
    *(_transpose(shape, 0.97, finalists=1) for shape in _TRANSPOSED_SHAPES),
    *(_transpose(shape, None, finalists=1) for shape in _MORE_SHAPES),
]
