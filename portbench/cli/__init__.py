"""The command line: parse, call, print. Commands import what they need, so `--help` is quick."""

import io
import logging
import sys

from portbench.cli import reading
from portbench.cli.commands import app
from portbench.errors import PortbenchError

app.add_typer(reading.app)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Files and pipes get UTF-8, even on Windows. A name need not fit a console's encoding.
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("portbench: %(message)s"))
    logging.getLogger("portbench").addHandler(handler)
    try:
        app(prog_name="portbench")
    except PortbenchError as error:
        print(f"portbench: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    except OSError as error:  # such as a full disk under stdout, or under the temporary folder
        print(f"portbench: {error}", file=sys.stderr)
        sys.exit(PortbenchError.exit_code)
