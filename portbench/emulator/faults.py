"""The two ways in which an emulated run can stop early."""


class Stop(Exception):
    """`line` is filled in on the way out, by the statement that was running."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


class Unsupported(Stop):
    """The emulator cannot judge this shader. That is no verdict on the shader."""


class Fault(Stop):
    """The shader did something whose result WGSL leaves undefined."""

    def __init__(self, message: str, other_line: int | None = None) -> None:
        super().__init__(message)
        self.other_line = other_line  # of the other access in a race
