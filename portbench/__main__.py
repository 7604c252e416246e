"""Starts the command line. It imports next to nothing until it can end quietly on Ctrl-C."""

import os
import signal
import sys

from portbench.errors import EXIT_BROKEN_PIPE, EXIT_INTERRUPTED


def main() -> None:
    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    try:
        _run()
    except BaseException as error:
        # An import can turn Ctrl-C into another error, and typer a broken pipe into exit code 1.
        if interrupted:
            sys.exit(EXIT_INTERRUPTED)
        cause = error.__context__ if isinstance(error, SystemExit) else error
        if isinstance(cause, BrokenPipeError):
            _drop_output()
            sys.exit(EXIT_BROKEN_PIPE)
        raise


def _run() -> None:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed before the start
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_WRONLY), "w"))

    from portbench import cli

    cli.main()


def _drop_output() -> None:
    """Or Python would fail again when it flushes on its way out."""
    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


if __name__ == "__main__":
    main()
