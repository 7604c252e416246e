"""Results as flat CSV."""

import csv
import io
from collections.abc import Mapping, Sequence

import msgspec

from portbench.analysis.summary import Row, rows_of
from portbench.report import formats
from portbench.results.records import Header, toolchain
from portbench.results.result_set import ResultSet

_RATIOS = ("speedup", "level_speedup", "checks_cost", "gain")
_NESTED = ("params", "sizes", "tuning", "interval", "pipelines", *_RATIOS)
_FORMULA_STARTS = ("=", "+", "-", "@")


def as_csv(result_set: ResultSet) -> str:
    rows = [
        _flat(row, result_set.headers[row.measurement.run])
        for row in rows_of(result_set.measurements.values())
    ]
    names = dict.fromkeys(name for row in rows for name in row) or ["kernel"]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_as_text, names))
    writer.writerows([_as_text(row.get(name)) for name in names] for row in rows)
    return text.getvalue()


def _flat(row: Row, header: Header) -> Mapping[str, object]:
    measurement, result = row
    fields = msgspec.structs.asdict(result)
    flat = {name: value for name, value in fields.items() if name not in _NESTED}
    flat["findings"] = " | ".join(f"{each.severity}: {each.headline}" for each in result.findings)
    flat |= _bounds("seconds", result.interval)
    for name in _RATIOS:
        ratio = fields[name]
        flat |= {name: ratio and ratio.value, **_bounds(name, ratio and ratio.interval)}
    flat |= {
        "vendor": measurement.adapter.vendor,
        "driver": toolchain(measurement.adapter),
        "os": header.os,
        "wgpu": header.wgpu,
        "started": header.started,
        "run": header.run,
    }
    flat |= {f"seconds.{each.pipeline}": each.seconds for each in result.pipelines}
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
