from cuda_peers.peer import Benchmark

BENCHMARKS: list[Benchmark] = []
