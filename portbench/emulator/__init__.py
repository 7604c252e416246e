"""An interpreter of compute WGSL on numpy. It runs a job at any subgroup size, with no GPU."""
