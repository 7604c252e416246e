"""Rewrites a compiler's message so that it points into the user's own file."""

import re

from portbench.model.job import Job
from portbench.wgsl import without_comments

# What browsers accept and naga does not, each with its rewrite.
_REWRITES = {
    r"\brequires\b[^;]*unrestricted_pointer_parameters": "wgpu passes only pointers to whole "
    "function and private variables: drop this directive, and pass an index in place of any other",
    r"\bsubgroupElect\s*\(": "wgpu has no subgroupElect(): write "
    "`subgroupBroadcastFirst(lane) == lane`, where lane is the subgroup_invocation_id",
    r"\b(?:subgroup(?:Broadcast|Shuffle\w*)|quadBroadcast)\s*\([^;]*,\s*\d+\s*\)": "wgpu needs "
    "the lane or distance of a shuffle or broadcast to be a u32: write `1u`, not `1`",
}


def explain(message: str, job: Job) -> str:
    def place(match: re.Match[str]) -> str:
        return job.locate(int(match[1]))

    def gutter(match: re.Match[str]) -> str:
        return f"{job.locate(int(match[1])).rpartition(':')[2]:>{len(match[1])}} \u2502"

    message = re.sub(r"(?:\bwgsl|(?<=\u250c\u2500 )):(\d+)(?=:\d)", place, message)
    message = re.sub(r"^( *\d+) \u2502", gutter, message, flags=re.MULTILINE)
    lines = [line for line in message.splitlines() if line.strip()]
    code = without_comments(job.wgsl)
    for pattern, rewrite in _REWRITES.items():
        if found := re.search(pattern, code):
            lines.append(f"{job.locate(code.count(chr(10), 0, found.start()) + 1)}: {rewrite}")
    return "\n".join(lines)
