"""The one reader of WGSL: `load` gives a module, its reflection and its typed tree."""

from portbench.wgsl.dialects import for_browser, for_wgpu, rewrite_hints
from portbench.wgsl.edits import (
    Constant,
    declarations,
    declared_constants,
    spelling,
    with_constants,
    with_record,
)
from portbench.wgsl.errors import ShaderError, UnsupportedShader
from portbench.wgsl.features import Feature
from portbench.wgsl.includes import read_template
from portbench.wgsl.layout import dtype_of, element_dtype, length_in, size_of
from portbench.wgsl.markers import Origin, header, waivers, without_line_markers
from portbench.wgsl.module import EntryPoint, Module, ModuleConstant, UnsetOverride, load
from portbench.wgsl.source import MAX_SHADER_BYTES
from portbench.wgsl.text import (
    SHADERS,
    read_shader,
    render,
)
from portbench.wgsl.tokens import without_comments
from portbench.wgsl.uniforms import pack

__all__ = [
    "MAX_SHADER_BYTES",
    "SHADERS",
    "Constant",
    "EntryPoint",
    "Feature",
    "Module",
    "ModuleConstant",
    "Origin",
    "ShaderError",
    "UnsetOverride",
    "UnsupportedShader",
    "declarations",
    "declared_constants",
    "dtype_of",
    "element_dtype",
    "for_browser",
    "for_wgpu",
    "header",
    "length_in",
    "load",
    "pack",
    "read_shader",
    "read_template",
    "render",
    "rewrite_hints",
    "size_of",
    "spelling",
    "waivers",
    "with_constants",
    "with_record",
    "without_comments",
    "without_line_markers",
]
