from portbench.model.words import first_few
from portbench.verify.rule import Fault

_MOST_RANGES = 20


class NeverRan(Fault):
    """None of the made-up inputs reached these lines, so nothing checked them."""

    kind = "unjudged"
    can_be_proven = False
    faulty = "if src[i] * src[i] == 2u {\n    dst[i] = 1u;\n}"
    mended = "if src[i] % 2u == 0u {\n    dst[i] = 1u;\n}"

    ranges: tuple[tuple[int, int], ...]  # the first and the last line of each

    @property
    def lines(self) -> str:
        ranges = [f"{first}-{last}" if last > first else str(first) for first, last in self.ranges]
        return first_few(ranges, _MOST_RANGES)

    def message(self) -> str:
        return f"never executed, so not checked: {self.place.file}:{self.lines}"

    def help(self) -> str:
        return "give inputs that reach them, with --set and --buffer, or pass --allow never-ran"
