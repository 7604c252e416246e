"""Compiles an entry point's typed tree to WebAssembly that runs one invocation, and can pause."""
