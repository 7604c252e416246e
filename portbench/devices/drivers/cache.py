"""Where portbench keeps the drivers that it installs."""

import os
from pathlib import Path

import platformdirs

from portbench.model.paths import typed


def cache_folder() -> Path:
    cache = os.environ.get("PORTBENCH_CACHE") or platformdirs.user_cache_dir("portbench")
    return typed(cache).resolve()
