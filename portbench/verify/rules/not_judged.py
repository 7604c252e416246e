from portbench.verify.rule import Fault


class NotJudged(Fault):
    """A run was out of time, never ended, or passed a limit of the emulator."""

    kind = "unjudged"
    faulty = "for (var k = 0u; k != 1u; k += 2u) { sum += k; }"
    mended = "for (var k = 0u; k != 10u; k += 2u) { sum += k; }"

    why: str
    advice: str = ""  # where more time would not help

    @property
    def leaves_unjudged(self) -> bool:
        return True

    def message(self) -> str:
        return self.why

    def help(self) -> str:
        return self.advice or "try smaller sizes with --buffer or --set, or a longer --timeout"
