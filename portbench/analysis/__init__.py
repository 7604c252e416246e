"""Derives statistics and verdicts from records. It measures nothing."""
