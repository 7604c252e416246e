"""What `verify` adds to running a shader: checks of its text, and the weighing of findings."""
