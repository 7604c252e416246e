"""Failures that are the user's to fix. They are shown as one message, never as a traceback."""

from collections.abc import Iterable

# As a shell reports a program that SIGINT or SIGPIPE ended.
EXIT_INTERRUPTED, EXIT_BROKEN_PIPE = 130, 141


class PortbenchError(Exception):
    """Base of every error that portbench raises on purpose."""

    exit_code = 2


class UsageError(PortbenchError):
    """Bad usage or input."""


class UnavailableError(PortbenchError):
    """Nothing that was asked for can run on this machine."""

    exit_code = 3


class Skip(PortbenchError):
    """One configuration cannot work. It becomes a `skipped` row with this reason."""


class Shortage(Skip):
    """It might well work, given more time or memory. Reports call it not run, not unsupported."""


def require(condition: object, reason: str) -> None:
    """States a constraint in a variant's `launch`: skips the configuration unless it holds."""
    if not condition:
        raise Skip(reason)


def unknown(what: str, given: object, choices: Iterable[object]) -> UsageError:
    return UsageError(f"unknown {what} {given!r}; choose from: {', '.join(map(str, choices))}")
