"""Paths as people type them."""

import os
from pathlib import Path


def typed(path: str | os.PathLike[str]) -> Path:
    """No shell expands `--out=~/x`. Unlike pathlib's, this call leaves a name like `~$x` alone."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
