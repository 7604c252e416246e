"""Gathers the flags that commands share into the settings that the library takes too."""

from typing import TYPE_CHECKING, Any, cast

import typer

from portbench.errors import UsageError

if TYPE_CHECKING:
    from portbench.commands.settings import Settings


def settings(context: typer.Context) -> "Settings":
    """A command's parameter counts if it has the name of a setting, and was given."""
    from portbench.commands.settings import Settings
    from portbench.model.settings import parse_settings

    given: dict[str, Any] = {
        name: value
        for name, value in context.params.items()
        if name in Settings.__annotations__ and value is not None and value not in ((), [])
    }
    given["download"] = not context.params.get("no_download")
    given["params"] = parse_settings(given.get("params", ()))
    if "buffers" in given:
        given["buffers"] = _by_name(given["buffers"])
    return cast(Settings, given)


def _by_name(buffers: list[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in buffers:
        name, _, value = map(str.strip, text.partition("="))
        if not name or not value:
            raise UsageError(f"--buffer takes NAME=COUNT, NAME=WxH or NAME=FILE.npy, not {text!r}")
        if found.setdefault(name, value) != value:
            raise UsageError(f"--buffer gives `{name}` twice")
    return found
