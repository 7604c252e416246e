"""Rewrites a compiler's message so that it points into the user's own file."""

import re

from portbench.model.job import Shader
from portbench.wgsl import rewrite_hints


def explain(message: str, shader: Shader) -> str:
    def place(match: re.Match[str]) -> str:
        return str(shader.locate(int(match[1])))

    def gutter(match: re.Match[str]) -> str:
        return f"{shader.locate(int(match[1])).line:>{len(match[1])}} \u2502"

    is_wgpus = not message.startswith("wgsl:")  # as those of Dawn and of browsers do
    message = re.sub(r"(?:\bwgsl|(?<=\u250c\u2500 )):(\d+)(?=:\d)", place, message)
    message = re.sub(r"^( *\d+) \u2502", gutter, message, flags=re.MULTILINE)
    lines = [line for line in message.splitlines() if line.strip()]
    if is_wgpus:
        lines += (f"{shader.locate(line)}: {hint}" for line, hint in rewrite_hints(shader.wgsl))
    return "\n".join(lines)
