"""The functions of the public API. Each imports what it needs, so `import portbench` is quick."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import msgspec

from portbench.model.kernel import Kernel
from portbench.results.compiled import Inspection
from portbench.results.records import FAILURES
from portbench.results.row import Result

if TYPE_CHECKING:
    import pandas

    from portbench.model.options import Options
    from portbench.plan.selection import Selection
    from portbench.results.recorder import Recorder

PathLike = str | os.PathLike[str]


class Settings(TypedDict, total=False):
    """The command line's options, under the same names. A list may be a single value."""

    variants: PathLike | Sequence[PathLike]
    params: Mapping[str, Any]
    adapters: str | int | Sequence[str | int]
    subgroup_size: int
    dxc: PathLike
    checks: str | Sequence[str]
    quick: bool
    seed: int
    timeout: float
    download: bool
    out: PathLike
    resume: bool


def run_kernel(
    kernel: Kernel | PathLike,
    *,
    ceiling: bool = True,
    peak_bandwidth: float | None = None,
    starts: int | None = None,
    tuned: PathLike | None = None,
    **settings: Unpack[Settings],
) -> list[Result]:
    """Verifies and times a kernel: a built-in name, the path of a declaration, or a Kernel."""
    from portbench.analysis.summary import summarize
    from portbench.commands.run import run_selection

    selection, options, recorder = _prepare(kernel, settings, ceiling)
    with recorder:
        selection = selection.tuned_by(None if tuned is None else Path(tuned))
        run_selection(selection, options.with_starts(starts, saved="out" in settings), recorder)
    return summarize(recorder.measurements, peak_bandwidth)


def tune_kernel(
    kernel: Kernel | PathLike, *, budget: float = 60, **settings: Unpack[Settings]
) -> list[Result]:
    """Searches the whole space for `budget` seconds. Each size's results come fastest first."""
    from portbench.analysis.summary import summarize
    from portbench.cli.tables.search import ranked
    from portbench.commands.tune import tune_selection

    selection, options, recorder = _prepare(kernel, settings)
    with recorder:
        tune_selection(selection, options, recorder, budget)
    return ranked(summarize(recorder.measurements))


def verify_kernel(
    kernel: Kernel | PathLike,
    *,
    emulate_only: bool = False,
    linear_lanes: bool = False,
    **settings: Unpack[Settings],
) -> list[Result]:
    """Checks a kernel at awkward sizes, on adapters and on emulated subgroups of 4 to 128 lanes."""
    from portbench.analysis.summary import summarize
    from portbench.commands.verify import verify_selection

    selection, options, recorder = _prepare(kernel, settings)
    with recorder:
        verify_selection(
            selection, options, recorder, emulate_only=emulate_only, linear_lanes=linear_lanes
        )
    return summarize(recorder.measurements)


def assert_portable(
    kernel: Kernel | PathLike,
    *,
    emulate_only: bool = False,
    linear_lanes: bool = False,
    **settings: Unpack[Settings],
) -> None:
    """Fails unless nothing is wrong and every variant was shown right at every subgroup size."""
    from portbench.cli.tables.verification import render

    __tracebackhide__ = True  # pytest then shows the caller's line
    results = verify_kernel(
        kernel, emulate_only=emulate_only, linear_lanes=linear_lanes, **settings
    )
    cells = {(result.variant, result.adapter) for result in results if result.emulated}
    proven = {(result.variant, result.adapter) for result in results if result.status == "ok"}
    if cells - proven or any(result.status in FAILURES or result.unjudged for result in results):
        raise AssertionError(f"not shown to be portable\n\n{render(results)}")


def inspect_kernel(
    kernel: Kernel | PathLike,
    *,
    gpus: str | Sequence[str] = (),
    asm: bool = False,
    **settings: Unpack[Settings],
) -> list[Inspection]:
    """Compiles a kernel for GPUs that need not be there. The rows have no time."""
    from portbench.commands.inspect import inspect_selection

    for name in settings.keys() & {"resume", "subgroup_size"}:
        raise TypeError(f"unexpected keyword argument {name!r}")
    out = Path(settings.pop("out")) if "out" in settings else None
    selection, options, _ = _prepare(kernel, settings)
    return list(inspect_selection(selection, options, _listed(gpus), out, asm))


def load_results(*paths: PathLike) -> list[Result]:
    from portbench.analysis.summary import summarize
    from portbench.results import result_file

    return summarize(result_file.read(map(Path, paths)).measurements.values())


def to_dataframe(results: Iterable[Result | Inspection]) -> "pandas.DataFrame":
    """One row per result. Parameters become columns such as `params.workgroup`."""
    import pandas

    rows = [msgspec.to_builtins(result) for result in results]
    return pandas.json_normalize(
        [{k: row[k] for k in row if k not in ("sizes", "tuning")} for row in rows]
    )


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _prepare(
    kernel: Kernel | PathLike, settings: Settings, ceiling: bool = True
) -> tuple["Selection", "Options", "Recorder"]:
    from portbench.kernels import find_kernel
    from portbench.model.options import Options
    from portbench.plan.selection import select
    from portbench.results.recorder import Recorder

    for name in settings.keys() - Settings.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {name!r}")
    selection = select(
        kernel if isinstance(kernel, Kernel) else find_kernel(os.fspath(kernel)),
        map(os.fspath, _listed(settings.get("variants", ()))),
        {name: _listed(values) for name, values in settings.get("params", {}).items()},
    )
    options = Options(
        adapters=[str(name) for name in _listed(settings.get("adapters", ()))],
        subgroup_size=settings.get("subgroup_size"),
        dxc=Path(settings["dxc"]) if "dxc" in settings else None,
        quick=settings.get("quick", False),
        seed=settings.get("seed", 0),
        timeout=settings.get("timeout"),
        download=settings.get("download", True),
        ceiling=ceiling,
    ).with_checks(_listed(settings.get("checks", ())))
    out = Path(settings["out"]) if "out" in settings else None
    return selection, options, Recorder(out, settings.get("resume", False), options.quick)
