"""Gives a command the flags of the shared settings, which `commands/settings.py` declares."""

import functools
import inspect
import logging
from collections.abc import Callable, Collection
from typing import Annotated, Any

import typer

from portbench.cli import flags as own_flags
from portbench.commands.settings import FLAGS, Flag
from portbench.model.adapter import USUAL_LANES
from portbench.model.paths import absolute, shown, typed

Command = Callable[..., None]


log = logging.getLogger(__name__)


def takes(
    *wanted: type | str, without: Collection[str] = (), **replaced: Flag
) -> Callable[[Command], Command]:
    """Turns a command's parameter `settings` into flags. It then gets those that were given.

    Each of `wanted` is a class of settings or the name of one. `replaced` has the flags that mean
    something else to this command. If it has a parameter `kernel`, the settings file fills in
    what the flags leave open.
    """
    names = [n for each in wanted for n in ([each] if isinstance(each, str) else _names_in(each))]
    flags = {name: FLAGS[name] for name in names if name not in without} | replaced

    def decorate(command: Command) -> Command:
        own_parameters = inspect.signature(command).parameters
        has_kernel = "kernel" in own_parameters

        @functools.wraps(command)
        def with_settings(**values: Any) -> None:
            given = {name: values.pop(name) for name in flags}
            settings = {
                name: flags[name].read(value)
                for name, value in given.items()
                if value is not None and value != []
            }
            if has_kernel:
                is_trusted = values.pop("trust_settings")
                if not values.pop("no_settings"):
                    settings = _with_file(values["kernel"], settings, flags, is_trusted)
            command(settings=settings, **values)

        parameters = []
        for own in own_parameters.values():
            if own.name == "settings":
                parameters += [_parameter(name, flag) for name, flag in flags.items()]
            else:
                parameters.append(own.replace(kind=own.KEYWORD_ONLY))
        if has_kernel:
            parameters += [
                _keyword("trust_settings", False, own_flags.TrustSettings),
                _keyword("no_settings", False, own_flags.NoSettings),
            ]
        # typer reads both.
        with_settings.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_settings.__annotations__ = {each.name: each.annotation for each in parameters}
        return with_settings

    return decorate


def _with_file(
    kernel: str | None, given: dict[str, Any], flags: dict[str, Flag], is_trusted: bool
) -> dict[str, Any]:
    from portbench.commands.settings_file import SettingsFiles, overlaid, refuse_untrusted

    path = absolute(typed((kernel or "").strip()))
    if not (path.suffix and path.is_file() and (file := SettingsFiles().above(path))):
        return given
    filed = {name: x for name, x in file.settings_for(path).items() if name in flags}
    if flags.get("adapters") is not FLAGS["adapters"]:  # it means something else to this command
        filed.pop("adapters", None)
    # Several sizes are for `verify`. An adapter then keeps its own, and the emulator takes one.
    sizes = filed.pop("subgroup_size", ())
    if len(sizes) == 1 or (sizes and "adapters" not in flags):
        filed["subgroup_size"] = min(sizes, key=lambda size: abs(size - USUAL_LANES))
    if not is_trusted:
        refuse_untrusted(file, filed, given)
    settings = overlaid(filed, given)
    if keys := [f"--{FLAGS[name].name}" for name in filed if settings[name] != given.get(name)]:
        log.warning("%s gives %s", shown(file.path), ", ".join(keys))
    return settings


def _names_in(settings: type) -> list[str]:
    return list(settings.__annotations__)


def _parameter(name: str, flag: Flag) -> inspect.Parameter:
    spelling, _, metavar = flag.usage.partition(" ")
    option = typer.Option(spelling, metavar=metavar or None, help=flag.help)
    return _keyword(name, None, Annotated[flag.kind | None, option])


def _keyword(name: str, default: object, annotation: object) -> inspect.Parameter:
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )
