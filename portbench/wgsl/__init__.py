"""The WGSL front end."""

from portbench.wgsl.includes import read_template
from portbench.wgsl.text import (
    HEADER,
    MAX_SHADER_BYTES,
    SHADERS,
    Constant,
    declarations,
    declared_constants,
    for_browser,
    for_wgpu,
    read_shader,
    render,
    resources,
    spelling,
    uses_subgroups,
    uses_type,
    with_constants,
    without_comments,
)

__all__ = [
    "HEADER",
    "MAX_SHADER_BYTES",
    "SHADERS",
    "Constant",
    "declarations",
    "declared_constants",
    "for_browser",
    "for_wgpu",
    "read_shader",
    "read_template",
    "render",
    "resources",
    "spelling",
    "uses_subgroups",
    "uses_type",
    "with_constants",
    "without_comments",
]
