"""Results as flat CSV."""

import csv
import io
from collections.abc import Mapping, Sequence

import msgspec

from portbench.analysis.summary import Row, rows_of
from portbench.ledger import Ledger
from portbench.records import Header, toolchain
from portbench.report import formats

_RATIOS = ("speedup", "level_speedup", "checks_cost", "gain")
_NESTED = ("params", "sizes", "tuning", "interval", *_RATIOS)
_FORMULA_STARTS = ("=", "+", "-", "@")


def as_csv(ledger: Ledger) -> str:
    rows = [
        _flat(row, ledger.headers[row.history.run]) for row in rows_of(ledger.histories.values())
    ]
    names = dict.fromkeys(name for row in rows for name in row) or ["kernel"]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_as_text, names))
    writer.writerows([_as_text(row.get(name)) for name in names] for row in rows)
    return text.getvalue()


def _flat(row: Row, header: Header) -> Mapping[str, object]:
    history, result = row
    fields = msgspec.structs.asdict(result)
    flat = {name: value for name, value in fields.items() if name not in _NESTED}
    flat |= _bounds("seconds", result.interval)
    for name in _RATIOS:
        ratio = fields[name]
        flat |= {name: ratio and ratio.value, **_bounds(name, ratio and ratio.interval)}
    flat |= {
        "starts": history.starts if history.timed else 0,
        "vendor": history.adapter.vendor,
        "driver": toolchain(history.adapter),
        "os": header.os,
        "wgpu": header.wgpu,
        "started": header.started,
        "run": header.run,
    }
    return flat | {f"params.{name}": value for name, value in result.params.items()}


def _bounds(name: str, interval: Sequence[float] | None) -> dict[str, float | None]:
    low, high = interval or (None, None)
    return {f"{name}_low": low, f"{name}_high": high}


def _as_text(value: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    if not isinstance(value, str):
        return value
    text = " ".join(formats.printable(value).split())
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text
