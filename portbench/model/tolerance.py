"""How far a float may lie from the baseline's, where the baseline is the reference."""

import math
from typing import Any, NamedTuple

from portbench.errors import UsageError


class Tolerance(NamedTuple):
    """An element may be off by `absolute`, plus `relative` times its own size."""

    relative: float
    absolute: float = 0.0

    @classmethod
    def of(cls, given: Any) -> "Tolerance":
        """Takes one number, two, or text such as `1e-3,1e-6`."""
        parts: Any = given.split(",") if isinstance(given, str) else given
        try:
            numbers = [float(part) for part in (parts if hasattr(parts, "__len__") else [parts])]
        except (TypeError, ValueError):
            numbers = []
        if not 1 <= len(numbers) <= 2 or not all(0 <= number < math.inf for number in numbers):
            raise UsageError(
                f"a tolerance is REL or REL,ABS, such as 1e-3,1e-6, with each finite and not "
                f"negative; not {given!r}"
            )
        return cls(*numbers)


# By the bytes of a float. Each allows a long sum in another order, and little more.
USUAL_RELATIVE = {2: 1e-2, 4: 1e-4, 8: 1e-10}
