"""The parent side: plans cases and drives workers. It never loads a driver itself."""
