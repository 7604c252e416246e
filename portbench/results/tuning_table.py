"""A tuning table: for each kernel, rules in order. The first that fits a device counts."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from portbench.errors import UsageError
from portbench.model.adapter import Adapter
from portbench.model.values import Value

TABLE_VERSION = 1
MAX_TABLE_BYTES = 64 * 2**20


class Rule(Struct, frozen=True, kw_only=True):
    """A condition that is null or empty holds everywhere."""

    device: str | None = None
    backend: str | None = None
    implementation: str | None = None
    vendor: str | None = None
    sizes: dict[str, Value] = {}
    min_subgroup_size: int = 0  # 0 if it needs no subgroups
    exceeds_default_limits: bool = False
    variant: str
    tuning: dict[str, int]
    source: str | None = None  # the version of the variant's files that was measured
    basis: Literal["hardware", "software"] = "hardware"


class _Envelope(Struct, frozen=True, kw_only=True, tag="portbench-tuning"):
    format: int


class TuningTable(_Envelope, frozen=True, kw_only=True):
    kernels: dict[str, list[Rule]]

    def rules_for(
        self, kernel: str, adapter: Adapter, sizes: Mapping[str, Value]
    ) -> Iterator[Rule]:
        """Limits are left to the caller, who knows what a configuration needs of them."""
        lanes = adapter.subgroups.size or 0 if adapter.subgroups.status == "ok" else 0
        for rule in self.kernels.get(kernel, ()):
            named = msgspec.structs.replace(adapter, name=rule.device or adapter.name)
            if (
                named.model.casefold() == adapter.model.casefold()
                and _fits(rule.backend, adapter.backend)
                and _fits(rule.implementation, adapter.implementation)
                and _fits(rule.vendor, adapter.vendor)
                and rule.sizes.items() <= sizes.items()
                and rule.min_subgroup_size <= lanes
            ):
                yield rule


def _fits(wanted: str | None, found: str) -> bool:
    return not wanted or wanted.casefold() == found.casefold()


def read_table(path: Path) -> TuningTable:
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise UsageError(f"{path} is past the limit of {MAX_TABLE_BYTES >> 20} MiB")
        text = path.read_text(encoding="utf-8-sig")
        if (version := msgspec.json.decode(text, type=_Envelope).format) > TABLE_VERSION:
            raise UsageError(
                f"{path}: format version {version} is newer than this portbench reads "
                f"({TABLE_VERSION}); upgrade portbench"
            )
        return msgspec.json.decode(text, type=TuningTable)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UsageError(
            f"{path} is not a tuning table from `portbench recommend --out`: {error}"
        ) from None
