"""Peers of the bit transpose. The kernels have no tail guard, so counts are powers of two."""

import numpy as np

from cuda_peers.peer import Arrays, Benchmark, Peer, Run, Target, by_value, cuda_function
from portbench import Params
from portbench.kernels.transpose import LOW_COLUMNS


def _kernel(name: str, rows: int, workgroup: int) -> Peer:
    def prepare(p: Params, arrays: Arrays) -> Run:
        function = cuda_function("transpose.cu", name, ROWS=rows)
        grid = (32 * p.matrices // (rows * workgroup),)
        masks = (
            [by_value(np.array(list(LOW_COLUMNS.values()), np.uint32))] if name == "port" else []
        )
        arguments = (arrays["src"], arrays["dst"], np.uint32(p.repeats), *masks)
        return lambda: function(grid, (workgroup,), arguments)

    return Peer(name, prepare, {"workgroup": workgroup, "rows": rows})


_CLASSIC = [_kernel("classic", 1, workgroup) for workgroup in (128, 256, 1024)]
_PORTS = [_kernel("port", rows, size) for rows in (1, 4, 8, 16, 32) for size in (128, 256)]

BENCHMARKS = [
    Benchmark(
        "transpose",
        {"repeats": 1, "block": 32, "matrices": 2**23},
        [*_CLASSIC, *_PORTS],
        [Target("memcpy", 0.99, "shuffle"), Target("classic", variant="shuffle"), Target("port")],
    ),
    Benchmark(
        "transpose",
        {"repeats": 1001, "block": 32, "matrices": 2**18},
        [*_CLASSIC, *_PORTS],
        [Target("classic", 1.5, "shuffle"), Target("port", 0.95)],
    ),
]
