"""Programs that some tests need. Without one they are skipped, except in CI."""

import contextlib
import os
import shutil
from pathlib import Path

import pytest

from portbench.devices.drivers import mesa

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def missing(what):
    report = pytest.fail if os.environ.get("PORTBENCH_REQUIRE_TOOLS") else pytest.skip
    report(f"needs {what}")


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or missing(names[0])


def shader_tool(relative):
    """A file that scripts/shader-tools installs."""
    folder = os.environ.get("PORTBENCH_TOOLS") or Path.home() / ".cache" / "portbench-tools"
    path = Path(folder, relative)
    return path if path.exists() else missing(f"{path.name}, from scripts/shader-tools")


def chromium_program():
    return program("chromium", "chromium-browser", "google-chrome")


@contextlib.contextmanager
def chromium(*arguments):
    path = chromium_program()
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=[*_QUIET, *arguments])
        with contextlib.closing(browser):
            yield browser


def shim(gpu):
    """A real driver of Mesa's on a do-nothing device."""
    return mesa.find(mesa.GPUS[gpu]) or missing(f"{gpu}, from `portbench install-compilers --mali`")
