"""Asks Tint, Chrome's WGSL compiler, whether it takes a shader. That needs no GPU and no driver.

Run as a program, this is the process that loads Dawn: a list of shaders in, a list of answers out.
"""

import importlib.util
import json
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from typing import NamedTuple

_SECONDS = 60
_FEATURES = ("shader-f16", "subgroups", "subgroup-size-control", "texture-formats-tier1",
             "texture-formats-tier2", "bgra8unorm-storage", "clip-distances",
             "dual-source-blending", "primitive-index")  # fmt: skip
_REMARK = re.compile(r"(?:^|WGSL: ):?(\d+):\d+ (?:(error|note|warning): )?(.*)", re.MULTILINE)


class NoTint(Exception):
    """Says why Tint did not run."""


class Remark(NamedTuple):
    line: int | None
    text: str


class Refusal(NamedTuple):
    error: Remark
    notes: list[Remark]


def refusals(shaders: Sequence[str]) -> list[list[Refusal]]:
    """For each shader, in the browsers' dialect, what Tint has against it. Raises NoTint."""
    if importlib.util.find_spec("wgpudawn") is None:
        raise NoTint("it comes with portbench's extra `dawn`, which is not installed")
    try:
        done = subprocess.run(
            [sys.executable, "-P", __file__],
            input=json.dumps(list(shaders)).encode(),
            capture_output=True,
            env={**os.environ, "WGPU_BACKEND_TYPE": "Null", "OPENBLAS_NUM_THREADS": "1"},
            timeout=_SECONDS + len(shaders),
            check=True,
        )
    except subprocess.TimeoutExpired as expired:
        raise NoTint(f"it gave no answer within {expired.timeout:.0f} s") from None
    except subprocess.CalledProcessError as failed:
        last_words = failed.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise NoTint(f"its process ended with code {failed.returncode}: {last_words}") from None
    return [_parsed(message) for message in json.loads(done.stdout.splitlines()[-1])]


def _parsed(message: str) -> list[Refusal]:
    found: list[Refusal] = []
    notes: list[Remark] = []
    for line, level, text in _REMARK.findall(message):
        if level == "note":
            notes.append(Remark(int(line), text))
            continue
        notes = []
        if level != "warning":
            found.append(Refusal(Remark(int(line), text), notes))
    if message and not found:
        return [Refusal(Remark(None, message.partition("\n")[0]), [])]
    return found


def _answer() -> None:
    import wgpudawn

    adapter = wgpudawn.gpu.request_adapter_sync()
    features = [name for name in _FEATURES if name in adapter.features]
    device = adapter.request_device_sync(required_features=features)
    messages = []
    for shader in json.load(sys.stdin):
        try:
            device.create_shader_module(code=shader)
            messages.append("")
        except wgpudawn.GPUValidationError as error:
            messages.append(str(error))
    print(json.dumps(messages))


if __name__ == "__main__":
    _answer()
