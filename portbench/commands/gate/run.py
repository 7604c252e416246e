"""Runs the gate: checks the files, and holds their findings against the known ones."""

import contextlib
import logging
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, cast

from msgspec.structs import replace

from portbench.commands.gate import known
from portbench.commands.gate.check import Check, Checked
from portbench.commands.gate.known import ON_ADAPTER, Entries, Entry
from portbench.commands.gate.outcome import FileOutcome, Outcome, Stale, entries_of
from portbench.commands.gate.pool import Pool, usual_jobs
from portbench.commands.gate.targets import Target, Targets
from portbench.commands.settings import FLAGS, Settings, listed, options_of
from portbench.devices.discovery import BROWSER, Machine
from portbench.errors import UnavailableError, UsageError
from portbench.measure.rounds import Progress, no_progress
from portbench.model.paths import absolute, relative, replace_file, shown, typed
from portbench.model.settings import normal_name, split_list
from portbench.report.phrases import counted
from portbench.verify.rules.invalid_shader import InvalidShader
from portbench.verify.rules.missing_feature import MissingFeature
from portbench.verify.waivers import kinds_and_rules

_FOR_ONE_KERNEL = ("out", "resume", "save_outputs", "listen", "certificate", "label")
# With one of these flags, a known finding that does not show may well be there still.
_NARROWING = ("entry", "only", "variants", "subgroup_size", "quick", "allow", "linear_lanes")
# These too, if the settings file names the list: it then stands for a run with that file's inputs.
_OTHER_INPUTS = ("params", "buffers", "groups", "seed", "tolerance")

log = logging.getLogger(__name__)


class Gate:
    """Its outcome can be read after an interrupted `run` too."""

    def __init__(self, targets: Targets, flags: Mapping[str, Any], updates: bool = False) -> None:
        self._targets, self._flags, self._updates = targets, flags, updates
        self._checked: dict[str, Checked] = {}
        self._is_narrowed = any(flags.get(name) for name in _NARROWING) or (
            "known" not in flags and any(name in flags for name in _OTHER_INPUTS)
        )
        all_settings = [targets.common, *(each.settings for each in targets.all)]
        paths = dict.fromkeys(filter(None, map(_list_in, all_settings)))
        self._lists = {path: known.read(path) for path in paths}
        if updates and not all(map(_list_in, all_settings[1:] or all_settings)):
            raise UsageError('--update-known needs --known FILE, or the setting known = "FILE"')
        _refuse_one_file_for_two(paths, targets.common)
        for path in (path for path in paths if not (updates or path.exists())):
            if "known" in flags:
                raise UsageError(f"{shown(path)} does not exist; --update-known makes it")
            log.warning("%s does not exist yet, so no finding is known", shown(path))

    def run(self, progress: Progress = no_progress) -> None:
        if self._targets.is_one_kernel:
            (target,) = self._targets.all
            check = Check(target)
            self._checked[target.name] = check.checked
            check.run(progress)
        else:
            self._run_side_by_side(progress)
        if self._updates:
            for path in self._lists:
                self._update(path)

    def outcome(self) -> Outcome:
        files = [self._file_outcome(self._checked[name]) for name in sorted(self._checked)]
        return Outcome(
            files,
            [each for path in self._lists for each in self._stale(path)],
            sorted(self._targets.in_effect),
            unchecked=len(self._targets.all) - len(files),
            excluded=len(self._targets.excluded),
            is_one_kernel=self._targets.is_one_kernel,
            may_be_empty=self._targets.are_changed,
            is_strict=self._targets.common.get("strict", False),
        )

    def _run_side_by_side(self, progress: Progress) -> None:
        targets = self._targets.all
        for name in (name for name in _FOR_ONE_KERNEL if name in self._flags):
            raise UsageError(f"--{FLAGS[name].name} is for one kernel, named by itself")
        with contextlib.closing(Pool(self._targets.common.get("jobs", usual_jobs()))) as pool:
            _try_settings(targets)
            files = counted(len(targets), "file")
            progress(f"0 of {files}", 0)
            told = set()
            for checked in pool.check(targets):
                self._checked[checked.target.name] = checked
                done = len(self._checked)
                progress(f"{done:,} of {files}", done / len(targets))
                for warning in (each for each in checked.warnings if each not in told):
                    told.add(warning)
                    log.warning("%s", warning)

    def _file_outcome(self, checked: Checked) -> FileOutcome:
        covered = set()
        if path := _list_in(checked.target.settings):
            for key, found in entries_of(checked, _name_in(path, checked.target)).items():
                if key in self._lists[path] and self._lists[path][key].covers(found):
                    covered.add(replace(key, path=""))
        return FileOutcome(checked, covered)

    def _checked_for(self, path: Path) -> dict[str, Checked]:
        """The files that go by this list, under their names in it."""
        checked = (x for x in self._checked.values() if _list_in(x.target.settings) == path)
        return {_name_in(path, each.target): each for each in checked}

    def _found(self, path: Path) -> Entries:
        each = (entries_of(checked, name) for name, checked in self._checked_for(path).items())
        return {key: entry for entries in each for key, entry in entries.items()}

    def _looked_for(self, path: Path) -> Iterator[tuple[Entry, Mapping[str, Any]]]:
        """The entries that this run would have met if they still occurred, with their settings."""
        checked = self._checked_for(path)
        whole = {name for name, x in checked.items() if not self._file_outcome(x).is_cut_short}
        for entry in self._lists[path].values():
            file = absolute(path.parent / entry.path)
            if entry.path in whole:
                if not self._is_narrowed and _would_show(entry, checked[entry.path]):
                    yield entry, checked[entry.path].target.settings
            elif entry.path not in checked and self._targets.is_gone(file):
                yield entry, self._targets.common

    def _stale(self, path: Path) -> Iterator[Stale]:
        """Not of a file that has a new error, which may be what hides them."""
        found, files = self._found(path), self._checked_for(path).items()
        broken = {name for name, each in files if self._file_outcome(each).has_error}
        for entry, settings in self._looked_for(path):
            now = found.get(entry.key)
            is_less = now is None or (entry.covers(now) and not now.covers(entry))
            if is_less and entry.path not in broken:
                yield Stale(entry, now is None, path, settings.get("strict", False))

    def _update(self, path: Path) -> None:
        """What this run did not look for stays as it is."""
        old, looked_for = self._lists[path], {entry for entry, _ in self._looked_for(path)}
        kept = [entry for entry in old.values() if entry not in looked_for]
        new = known.by_key([*kept, *self._found(path).values()])
        replace_file(path, known.encoded(new.values()))
        self._lists[path] = new
        added, dropped = len(new.keys() - old.keys()), len(old.keys() - new.keys())
        log.warning("%s now lists %d: %d added, %d dropped", shown(path), len(new), added, dropped)


def _list_in(settings: Mapping[str, Any]) -> Path | None:
    return absolute(typed(settings["known"])) if "known" in settings else None


def _refuse_one_file_for_two(lists: Iterable[Path], settings: Mapping[str, Any]) -> None:
    taken = {path.resolve(): "known" for path in lists}
    for name in (name for name in ("sarif", "out") if name in settings):
        path = typed(settings[name])
        if (other := taken.setdefault(path.resolve(), name)) != name:
            raise UsageError(f"--{other} and --{name} both name {shown(path)}; give each its own")


def _name_in(known_file: Path, target: Target) -> str:
    return relative(target.path, known_file.parent) if target.path else target.name


def _would_show(entry: Entry, checked: Checked) -> bool:
    """Not if it takes an adapter or a compiler that did not run."""
    if entry.lanes == ON_ADAPTER:
        return any(not row.emulated for row in checked.rows)
    if entry.rule in (InvalidShader.rule(), MissingFeature.rule()):
        return not checked.notes.lacks_a_compiler
    return True


def _try_settings(targets: list[Target]) -> None:
    """So that a mistake is told once, and a driver is downloaded where Ctrl-C reaches it."""
    tried = set()
    for target in targets:
        kinds_and_rules(listed(target.settings.get("allow", ())))
        options = options_of(cast(Settings, target.settings))
        if target.settings.get("emulate_only") or (names := tuple(options.adapters)) in tried:
            continue
        tried.add(names)
        if BROWSER in map(normal_name, split_list(names)):
            raise UsageError("with several files, start a browser by name, as in browser:chromium")
        try:
            if BROWSER not in normal_name(" ".join(names)):
                Machine(options).choose(names)
        except UnavailableError:
            if names:
                raise
