"""What Dawn and browsers need of a shader, and their way of asking for a subgroup size."""

from msgspec.structs import replace

from portbench import wgsl
from portbench.devices.drivers.subgroup_switch import SIZE_ATTRIBUTE, attribute_misfit
from portbench.devices.interface import Pipeline
from portbench.errors import Skip, require
from portbench.model.adapter import Adapter


def for_webgpu(pipeline: Pipeline, adapter: Adapter) -> Pipeline:
    """Line numbers stay. Raises Skip for what only wgpu can do, or what cannot have the size."""
    require(pipeline.checks == "all", "only wgpu can switch one shader's runtime checks off")
    try:
        text = wgsl.for_browser(pipeline.wgsl, keep_lines=True)
        if SIZE_ATTRIBUTE in adapter.driver_switches:
            text = _at_size(text, pipeline.entry, adapter)
    except wgsl.ShaderError:
        return pipeline  # the device's own compiler is the judge
    return replace(pipeline, wgsl=text)


def _at_size(text: str, entry_name: str, adapter: Adapter) -> str:
    """A shader that uses no subgroups is left to the driver, as it would be when shipped."""
    module = wgsl.load(text)
    entry = module.entry(entry_name)
    if "subgroups" not in entry.features or "subgroup_size_control" in module.directives:
        return text
    if misfit := attribute_misfit(adapter, entry.workgroup_size):
        raise Skip(misfit)
    size = adapter.driver_switches[SIZE_ATTRIBUTE]
    start = module.pieces[entry_name].start
    return f"enable subgroup_size_control; {text[:start]} {SIZE_ATTRIBUTE}({size}) {text[start:]}"
