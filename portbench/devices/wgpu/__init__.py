"""The worker side: the only code that imports wgpu, and so the only code that loads a driver."""
