"""Known bugs that valid WGSL walks into. docs/verify.md lists them too."""

from typing import NamedTuple

from portbench.model.findings import Finding


class DriverBug(NamedTuple):
    what: str
    source: str
    advice: str

    def at(self, file: str, line: int) -> Finding:
        message = f"{self.what} ({self.source})"
        return Finding("driver-bug", "error", file, line, message, self.advice)


SIGNED_REMAINDER = DriverBug(
    "`%` has a negative operand here, which NVIDIA's Vulkan driver takes as unsigned under wgpu 29",
    "https://github.com/gfx-rs/wgpu/issues/9578",
    "write `a - a / b * b` in place of `a % b`",
)
VARIABLE_IN_LOOP = DriverBug(
    "this variable's zero is used, and wgpu 29 zeroes it only for the loop's first turn",
    "https://github.com/gfx-rs/wgpu/issues/9489",
    "give it an initialiser, as in `var count = 0u;`",
)
NESTED_ALIGNMENT = DriverBug(
    "wgpu forgets a member's @align once its struct is nested, so it lays this out differently",
    "https://github.com/gfx-rs/wgpu/issues/4377",
    "repeat the @align on the member that holds the struct",
)
