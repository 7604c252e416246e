"""Groups of options that several commands take, each gathered into one value."""

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from portbench.cli import flags

if TYPE_CHECKING:
    from portbench.model.options import Options
    from portbench.plan.selection import Selection
    from portbench.results.recorder import Recorder

Command = Callable[..., None]


def expanding(**builders: Callable[..., object]) -> Callable[[Command], Command]:
    """Shows typer a builder's parameters in place of the one that is named after it."""

    def parameters_of(function: Callable[..., object]) -> list[inspect.Parameter]:
        return list(inspect.signature(function).parameters.values())

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def expanded(**given: Any) -> None:
            built = {
                name: builder(**{p.name: given[p.name] for p in parameters_of(builder)})
                for name, builder in builders.items()
            }
            command(**{p.name: (given | built)[p.name] for p in parameters_of(command)})

        parameters = {
            parameter.name: parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for own in parameters_of(command)
            for parameter in (parameters_of(builders[own.name]) if own.name in builders else [own])
        }
        vars(expanded)["__signature__"] = inspect.Signature(list(parameters.values()))
        expanded.__annotations__ = {p.name: p.annotation for p in parameters.values()}
        return expanded

    return decorate


def selection(
    kernel: flags.Kernel, variants: flags.Variants = None, settings: flags.Settings = None
) -> "Selection":
    from portbench.kernels import find_kernel
    from portbench.model.settings import parse_settings
    from portbench.plan.selection import select

    return select(find_kernel(kernel), variants or (), parse_settings(settings or ()))


def adapter_options(
    adapters: flags.Adapters = None,
    subgroup_size: flags.SubgroupSize = None,
    dxc: flags.Dxc = None,
    no_download: flags.NoDownload = False,
) -> "Options":
    from portbench.model.options import Options

    return Options(
        adapters=adapters or (), subgroup_size=subgroup_size, dxc=dxc, download=not no_download
    )


def run_options(
    adapters: flags.Adapters = None,
    subgroup_size: flags.SubgroupSize = None,
    dxc: flags.Dxc = None,
    no_download: flags.NoDownload = False,
    quick: flags.Quick = False,
    seed: flags.Seed = 0,
    timeout: flags.Timeout = None,
) -> "Options":
    from dataclasses import replace

    where = adapter_options(adapters, subgroup_size, dxc, no_download)
    return replace(where, quick=quick, seed=seed, timeout=timeout)


def recorder(
    out: flags.Out = None, resume: flags.Resume = False, quick: flags.Quick = False
) -> "Recorder":
    from portbench.results.recorder import Recorder

    return Recorder(out, resume, quick)
