"""Compiles for a GPU, whether or not it is there, and reads what its driver reports."""
