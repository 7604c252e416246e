"""The values that all the rest shares: kernels, jobs, resources, adapters and references."""
