"""Runs WGSL as any driver may, and notes what is unsound. docs/emulator.md says how."""
