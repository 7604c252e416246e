"""Checking and timing, written once for any device."""
