"""CUDA rivals for the built-in kernels, run through CuPy by peers.py."""
