"""How far the command has come, for a device that has a screen of its own."""

_latest = "", 0.0


def report_progress(doing: str, done: float) -> None:
    global _latest
    _latest = doing, done


def latest_progress() -> tuple[str, float]:
    return _latest
