"""Printing that commands share: JSON, the progress bar and the exit code."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import msgspec
import typer

from portbench.devices.progress import screen
from portbench.errors import EXIT_INTERRUPTED, UnavailableError, UsageError
from portbench.model.paths import refuse_existing, typed, writing
from portbench.results.compiled import Inspection
from portbench.results.profiled import ProfiledLine
from portbench.results.records import FAILURES
from portbench.results.row import Result

_SECONDS_BETWEEN_LINES = 5


def as_json(document: object) -> str:
    import json

    return json.dumps(msgspec.to_builtins(document), indent=2)


def print_json(document: object) -> None:
    print(as_json(document))


def save(path: Path, data: bytes) -> None:
    path = typed(path)
    refuse_existing(path)
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            path.write_bytes(data)
        except OSError:
            path.unlink(missing_ok=True)  # half a file would be taken for a whole one
            raise


def redirected_to() -> Path | None:
    """The file that the shell's `>` named, on a system that tells."""
    import psutil

    return next((Path(each.path) for each in psutil.Process().open_files() if each.fd == 1), None)


def save_all(files: Mapping[Path, bytes]) -> None:
    """None is written if one exists. Their names are printed."""
    for path in (each for each in map(typed, files) if each.exists()):
        raise UsageError(f"{path} exists; remove it, or give another folder")
    for path, data in files.items():
        save(path, data)
        print(path)


@dataclass
class Watch:
    progress: Callable[[str, float], None]
    interrupted: bool = False


@contextlib.contextmanager
def watching(in_logs: bool = False, quiet_seconds: float = 0) -> Iterator[Watch]:
    """Shows progress on a terminal, and absorbs Ctrl-C so that the results so far get printed."""
    watch = Watch(_progress_lines(quiet_seconds) if in_logs else lambda text, done: None)
    with contextlib.ExitStack() as stack:
        if sys.stderr.isatty():
            watch.progress = stack.enter_context(_progress_bar())
        watch.progress = _also_on_devices(watch.progress)
        try:
            yield watch
        except KeyboardInterrupt:
            watch.interrupted = True


@contextlib.contextmanager
def telling_devices() -> Iterator[None]:
    """A command has failed unless it gives its results, or exits as it should."""
    screen.ending = "failed"
    try:
        yield
    except SystemExit as exit_:
        if exit_.code in (0, EXIT_INTERRUPTED):
            screen.ending = "interrupted" if exit_.code else "finished"
        raise


def _also_on_devices(show: Callable[[str, float], None]) -> Callable[[str, float], None]:
    def progress(text: str, done: float) -> None:
        screen.report(text, done)
        show(text, done)

    return progress


def _progress_lines(quiet_seconds: float) -> Callable[[str, float], None]:
    """For a batch job's log, where a bar cannot be drawn."""
    next_line = time.monotonic() + quiet_seconds

    def progress(text: str, done: float) -> None:
        nonlocal next_line
        if time.monotonic() >= next_line:
            next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
            print(f"portbench: {done:4.0%} {text}", file=sys.stderr, flush=True)

    return progress


@contextlib.contextmanager
def _progress_bar() -> Iterator[Callable[[str, float], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    bar = Progress(
        BarColumn(bar_width=20),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,  # on a software adapter, drawing competes with the kernel
    )
    task = bar.add_task("", total=1)

    def progress(text: str, done: float) -> None:
        bar.start()
        bar.update(task, description=text, completed=done)

    try:
        yield progress
    finally:
        if bar.live.is_started:
            bar.stop()


def remark(lines: Sequence[str]) -> None:
    for line in lines:
        print(line, file=sys.stderr)


def show_on_devices(results: Sequence[Result | Inspection | ProfiledLine], watch: Watch) -> None:
    screen.show(results)
    screen.ending = "interrupted" if watch.interrupted else "finished"


def end(watch: Watch, exit_code: int) -> NoReturn:
    if watch.interrupted:
        print("portbench: interrupted; what was measured is kept", file=sys.stderr)
    raise typer.Exit(EXIT_INTERRUPTED if watch.interrupted else exit_code)


def finish(
    results: Sequence[Result | Inspection | ProfiledLine],
    watch: Watch,
    in_json: bool,
    text: Callable[[], str],
) -> None:
    """Prints the results, and exits with the code that they call for."""
    show_on_devices(results, watch)
    if in_json:
        print_json(results)
    else:
        print(text())
    if watch.interrupted or any(result.status in FAILURES for result in results):
        end(watch, 1)
    if not any(result.status == "ok" for result in results):
        reason = f": {results[0].reason}" if results else ""
        raise UnavailableError(f"nothing that was asked for can run here{reason}")
