"""cuBLAS and CUB through ctypes. CuPy's wrappers cannot be captured in a graph, or add copies."""

import ctypes
import functools
import hashlib
import subprocess
from ctypes import byref, c_float, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import cupy
import platformdirs
from cuda.pathfinder import load_nvidia_dynamic_lib

from cuda_peers.graphs import stream
from cuda_peers.peer import Run

# From cublas_api.h and library_types.h.
AS_IS, TRANSPOSED = 0, 1
F32, F16, COMPUTE_F32, DEFAULT_ALGORITHM = 0, 2, 68, -1

_WORKSPACE_BYTES = 2**25  # as NVIDIA recommends for Hopper


def _call(function: Any, *arguments: Any) -> None:
    def converted(value: Any) -> Any:
        if isinstance(value, cupy.ndarray):
            return c_void_p(value.data.ptr)
        return byref(c_float(value)) if isinstance(value, float) else value

    if status := function(*map(converted, arguments)):
        raise RuntimeError(f"{function.__name__} failed with status {status}")


@functools.cache
def _cublas() -> tuple[ctypes.CDLL, c_void_p, Any]:
    library, handle = ctypes.CDLL(load_nvidia_dynamic_lib("cublas").abs_path), c_void_p()
    _call(library.cublasCreate_v2, byref(handle))
    _call(library.cublasSetStream_v2, handle, c_void_p(stream().ptr))
    # Without one of ours, a graph would allocate a workspace at each run.
    workspace = cupy.empty(_WORKSPACE_BYTES, "uint8")
    _call(library.cublasSetWorkspace_v2, handle, workspace, c_size_t(_WORKSPACE_BYTES))
    return library, handle, workspace


def cublas(name: str, *arguments: Any) -> Run:
    """Arrays and floats are passed by address, after the handle."""
    library, handle, _ = _cublas()
    return lambda: _call(getattr(library, name), handle, *arguments)


@functools.cache
def _cub() -> ctypes.CDLL:
    source = Path(__file__).with_name("cub.cu")
    architecture = f"sm_{cupy.cuda.Device().compute_capability}"
    version = subprocess.check_output(["nvcc", "--version"])
    key = hashlib.sha256(source.read_bytes() + version).hexdigest()[:12]
    built = platformdirs.user_cache_path("portbench", ensure_exists=True) / (
        f"cub-{architecture}-{key}.so"
    )
    if not built.exists():
        flags = ["-O3", f"-arch={architecture}", "--shared", "-Xcompiler=-fPIC"]
        subprocess.run(["nvcc", *flags, source, "-o", built], check=True)
    return ctypes.CDLL(str(built))


def cub(name: str, src: Any, dst: Any) -> Run:
    function, nbytes = getattr(_cub(), name), c_size_t()
    arguments = (byref(nbytes), src, dst, src.size, c_void_p(stream().ptr))
    _call(function, None, *arguments)
    temporary = cupy.empty(nbytes.value, "uint8")
    return lambda: _call(function, temporary, *arguments)
