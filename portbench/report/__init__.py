"""Presents results to people."""
