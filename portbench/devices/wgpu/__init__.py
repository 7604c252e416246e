"""wgpu as a device, in a process of its own. Only `worker` and `protocol` are for the parent."""
