"""Failures that are the user's to fix. They are shown as one message, never as a traceback."""

from collections.abc import Iterable
from typing import Literal

Status = Literal["ok", "skipped", "wrong", "error", "crashed", "timeout"]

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


class CaseFailure(PortbenchError):
    """One case cannot go on. It becomes a row with this status and reason."""

    unjudged = False
    advice = ""

    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class UnreadableShader(CaseFailure):
    """`reason` shows the line too."""

    def __init__(self, reason: str, place: tuple[str, int], cause: str) -> None:
        super().__init__("error", reason)
        self.place, self.cause = place, cause


class Skip(CaseFailure):
    """One configuration cannot work here."""

    def __init__(self, reason: str) -> None:
        super().__init__("skipped", reason)


class Shortage(Skip):
    """It might well work, given more time, memory or evidence. Reports call it not run."""

    unjudged = True

    def __init__(self, reason: str, advice: str = "") -> None:
        """`advice` is for where more time or smaller sizes would not help."""
        super().__init__(reason)
        self.advice = advice


def require(condition: object, reason: str) -> None:
    """States a constraint in a variant's `launch`: skips the configuration unless it holds."""
    if not condition:
        raise Skip(reason)


def unknown(what: str, given: object, choices: Iterable[object]) -> UsageError:
    return UsageError(f"unknown {what} {given!r}; choose from: {', '.join(map(str, choices))}")
