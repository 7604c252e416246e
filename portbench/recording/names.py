"""Names for pipelines and resources, made from a program's labels."""

import re

_LONGEST = 64


def stem(*labels: str) -> str:
    """From the first label that has a letter or a digit. It can name a file."""
    stems = (re.sub(r"[^\w-]+", "_", label)[:_LONGEST].strip("_-") for label in labels)
    return next(filter(None, stems), "unnamed")
