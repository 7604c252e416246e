"""Compiles for a GPU, whether or not it is there, and reads what its driver reports.

Mesa's real drivers start on do-nothing devices. `translator` has wgpu open RADV on one, to get the
SPIR-V that wgpu sends. A `vulkan_worker` for each GPU then compiles that with wgpu's layout and
flags. Only these workers see the devices, so `devices` and `run` never list them.
"""
