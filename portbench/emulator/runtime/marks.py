"""Beside each scalar goes a mark: 0, or a Reason to doubt it and the site that it came from."""

from portbench.emulator.runtime.records import (
    GOLDEN,
    MOST_REPORTS,
    MOST_SITES,
    REPORTS,
    SITE_BITS,
    SITES,
    Reason,
    Report,
    Site,
    state,
)
from portbench.emulator.runtime.subset import halt, shift_right_unsigned


def site_at(site: int) -> Site:
    return Site(SITES + site * Site.SIZE)


def raised(reason: int, site: int, first: int, second: int) -> int:
    """A new mark. One that is known ranks lower, so that it cannot hide another."""
    record = site_at(site)
    if (record.known >> reason) & 1:
        reason = Reason.KNOWN if reason > Reason.KNOWN else Reason.KNOWN_FLOAT
    else:
        record.raised |= 1 << reason
        if first or second:
            record.first = first
            record.second = second
    return (reason << SITE_BITS) | site


def doubted(mark: int, reason: int, site: int) -> int:
    """Of two doubts about a float, the first to arise is the cause."""
    if (mark >> SITE_BITS) >= min(reason, Reason.KNOWN_FLOAT):
        return mark
    return raised(reason, site, 0, 0)


def use(mark: int, used_at: int) -> None:
    """Notes, once, that a marked value had an effect."""
    reason, site = mark >> SITE_BITS, mark & (MOST_SITES - 1)
    record = site_at(site)
    if mark == 0 or (record.reported >> reason) & 1 or state.reports == MOST_REPORTS:
        return
    record.reported |= 1 << reason
    entry = Report(REPORTS + state.reports * Report.SIZE)
    state.reports += 1
    entry.reason = reason
    entry.site = site
    entry.used_at = used_at
    entry.first = record.first
    entry.second = record.second


def report(reason: int, site: int, first: int, second: int) -> None:
    use(raised(reason, site, first, second), site)


def stop(reason: int, site: int) -> None:
    state.reports = min(state.reports, MOST_REPORTS - 1)  # this one must not be lost
    report(reason, site, 0, 0)
    halt()


def mixed(digest: int, value: int) -> int:
    product = (digest ^ value) * GOLDEN
    return (product ^ shift_right_unsigned(product, 32)) * GOLDEN


def random_below(limit: int) -> int:
    state.random += 1
    return shift_right_unsigned(mixed(state.random, GOLDEN), 33) % limit
