"""Checks and times WGSL compute kernels. What this module exports is the public API."""

from portbench.api import (
    assert_portable,
    load_results,
    run_kernel,
    to_dataframe,
    tune_kernel,
    verify_kernel,
)
from portbench.errors import PortbenchError, UnavailableError, UsageError, require
from portbench.model.job import Copy, Input, Output, Scratch
from portbench.model.kernel import (
    Dispatch,
    Expected,
    Given,
    Kernel,
    Launch,
    Params,
    Size,
    Tuning,
    Variant,
    ceil_div,
    fold,
)
from portbench.model.values import Work
from portbench.model.version import VERSION as __version__
from portbench.results.row import Result

__all__ = [
    "Copy",
    "Dispatch",
    "Expected",
    "Given",
    "Input",
    "Kernel",
    "Launch",
    "Output",
    "Params",
    "PortbenchError",
    "Result",
    "Scratch",
    "Size",
    "Tuning",
    "UnavailableError",
    "UsageError",
    "Variant",
    "Work",
    "__version__",
    "assert_portable",
    "ceil_div",
    "fold",
    "load_results",
    "require",
    "run_kernel",
    "to_dataframe",
    "tune_kernel",
    "verify_kernel",
]
