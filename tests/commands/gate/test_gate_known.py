"""Known findings: what an entry outlasts, and what it must not hide."""

import json
import shutil
from pathlib import Path

import pytest
from gating import CLEAN, RACY, SETTINGS, last_line, verify, write

from portbench.commands.gate import known, run
from portbench.commands.gate.check import checked_among_others
from portbench.commands.gate.pool import Pool
from portbench.commands.verify_adapters import Adapters
from portbench.measure.outcome import Outcome

pytestmark = pytest.mark.usefixtures("no_workers")

FIXTURE = Path(__file__).parents[2] / "data" / "known-1.json"
READ = "    dst[me] = tile[63u - me];\n"
SHUFFLE = """\
@group(0) @binding(0) var<storage, read_write> dst: array<u32, 128>;
const LANE = 7u;
@compute @workgroup_size(128)
fn main(@builtin(local_invocation_index) me: u32) {
    dst[me] = subgroupShuffle(5u, LANE);
}
"""


def adopt(repository, **shaders):
    write(repository, {f"{name}.wgsl": text for name, text in shaders.items()})
    write(repository, {"portbench.toml": SETTINGS})
    return verify("--update-known")


def listed():
    return [(x["path"], x["rule"]) for x in json.loads(Path("known.json").read_text())["findings"]]


def test_a_list_of_version_1_outlasts_moved_lines_comments_and_another_folder(repository):
    moved = "// moved\n\n" + RACY.replace("me];\n", "me];  // why\n").replace("    ", "\t")
    write(
        repository, {"a.wgsl": moved.replace("\n", "\r\n"), "portbench.toml": SETTINGS, "s/x": ""}
    )
    shutil.copy(FIXTURE, "known.json")
    passed = 0, "Passed: 0 errors, 0 warnings, 1 known, in 1 entry point."
    assert last_line(verify("--strict", cwd="s")) == last_line(verify("a.wgsl")) == passed
    (finding,) = json.loads(verify("--json").stdout)[0]["findings"]
    assert finding["known"] and finding["rule"] == "data-race"
    verify("--update-known")
    assert Path("known.json").read_bytes() == FIXTURE.read_bytes()


@pytest.mark.parametrize(
    "files",
    [
        {"a.wgsl": RACY.replace(READ, f"{READ}    dst[me] += tile[me ^ 1u];\n")},
        {"a.wgsl": RACY + RACY[RACY.index("@compute") :].replace("main", "second")},
        {"a.wgsl": RACY.replace("= src[me]", "= src[me] + 1u")},
        {"sub/a.wgsl": RACY},
    ],
    ids=["line", "entry point", "other access", "file of the same name"],
)
def test_an_entry_hides_no_new_race(repository, files):
    write(repository, {"a.wgsl": RACY, "portbench.toml": SETTINGS, **files})
    shutil.copy(FIXTURE, "known.json")
    done = verify()
    assert done.returncode == 1 and ": race: " in done.stdout and "no longer" not in done.stdout


def test_an_entry_hides_no_copy_of_its_own_lines(repository):
    race = "tile[me] += src[me];\ndst[me] += tile[63u - me];\nworkgroupBarrier();\n"
    assert adopt(repository, a=CLEAN.replace(READ, race)).returncode == 0
    write(repository, {"a.wgsl": CLEAN.replace(READ, race * 2)})
    assert verify().returncode == 1


def test_an_entry_hides_no_further_size_and_no_graver_finding(repository):
    assert adopt(repository, a=SHUFFLE).returncode == 0
    (entry,) = (x for x in known.read(Path("known.json")).values() if x.rule == "inactive-lane")
    assert entry.lanes == "4"
    write(repository, {"a.wgsl": SHUFFLE.replace("7u", "31u")})
    assert verify().returncode == 1
    write(repository, {"a.wgsl": SHUFFLE})
    Path("known.json").write_text(Path("known.json").read_text().replace('"error"', '"warning"'))
    assert verify().returncode == 1


def test_an_entry_that_lists_a_size_too_many_is_told(repository):
    adopt(repository, a=SHUFFLE.replace("7u", "15u"))
    write(repository, {"a.wgsl": SHUFFLE})
    assert "the inactive-lane in a.wgsl, main is listed for more than" in verify().stdout


def test_an_entry_hides_no_limit_that_is_passed_by_more(repository):
    def needing(words):
        return f"const N = {words};\n" + CLEAN.replace(
            "tile: array<u32, 64>", "tile: array<u32, N>"
        )

    adopt(repository, a=needing(5000))
    assert verify("--strict").returncode == 0
    write(repository, {"a.wgsl": needing(9000)})
    done = verify("--strict")
    assert done.returncode == 1 and "of 36,000" in done.stdout and "listed" not in done.stdout


def test_the_entries_of_a_renamed_folder_are_dropped(repository):
    write(repository, {"new/a.wgsl": RACY, "portbench.toml": f'{SETTINGS}include = "new"'})
    shutil.copy(FIXTURE, "known.json")
    verify("--update-known")
    assert listed() == [("new/a.wgsl", "data-race")]


def test_an_entry_hides_no_further_line_that_never_ran(repository):
    never = "if src[me] * src[me] == 2u {\n dst[me] = 1u;\n}\n"
    assert "1 known" in adopt(repository, a=CLEAN.replace(READ, READ + never)).stdout
    write(repository, {"a.wgsl": CLEAN.replace(READ, READ + never + never.replace("2u", "3u"))})
    assert "[never-ran]" in verify().stdout


def test_what_no_longer_occurs_is_told_and_then_dropped(repository):
    adopt(repository, a=RACY, b=RACY, c=RACY)
    write(repository, {"a.wgsl": CLEAN})
    Path("b.wgsl").unlink()
    done = verify()
    assert last_line(done) == (0, "Passed: 0 errors, 2 warnings, 1 known, in 2 entry points.")
    assert "known.json: known: the data-race in a.wgsl" in done.stdout
    assert verify("--strict").returncode == 1
    assert "0 added, 2 dropped" in verify("--update-known").stderr
    assert listed() == [("c.wgsl", "data-race")]


def test_an_update_drops_nothing_that_it_did_not_look_for(repository, monkeypatch):
    adopt(repository, a=RACY, b=RACY)
    before = Path("known.json").read_bytes()
    write(repository, {"b.wgsl": RACY.replace("}", "")})
    for arguments in (["a.wgsl"], ["b.wgsl", "a.wgsl"], ["a.wgsl", "--allow", "race"]):
        verify(*arguments, "--update-known")
        assert Path("known.json").read_bytes() == before
    write(repository, {"b.wgsl": CLEAN})
    verify("b.wgsl", "--update-known", "--groups", "2")
    assert Path("known.json").read_bytes() == before
    Path("b.wgsl").unlink()
    verify("a*.wgsl", "--update-known", "--subgroup-size", "8")
    assert Path("known.json").read_bytes() == before

    def interrupted(_, targets):
        yield checked_among_others(targets[0])
        raise KeyboardInterrupt

    write(repository, {"a.wgsl": CLEAN, "b.wgsl": RACY})
    monkeypatch.setattr(Pool, "check", interrupted)
    code, line = last_line(verify("--update-known"))
    assert code == 130 and line.startswith("Undecided") and "interrupted" in line
    assert Path("known.json").read_bytes() == before


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (CLEAN.replace("@compute", "@compte"), 3),
        (CLEAN.replace("}", ""), 1),
        (CLEAN.encode("utf-16"), 1),
        (CLEAN.encode("utf-16-le"), 1),
        (CLEAN.replace("@compute @work", "@Compute @Work"), 3),
        (CLEAN.replace("src[me]", "missing(src[me])"), 3),
        (CLEAN.replace("dst[me] =", "if me > 64u { dst[me] =").replace("me];\n}", "me]; } }"), 3),
    ],
    ids=["misspelt", "cut short", "utf-16", "no mark", "case", "undeclared", "writes nothing"],
)
def test_what_was_not_checked_cannot_be_known(repository, text, code):
    done = adopt(repository, bad=text, racy=RACY)
    assert done.returncode == code and '`exclude` them: "bad.wgsl"' in done.stdout
    assert ("racy.wgsl", "data-race") in listed()


def test_a_wrong_answer_is_known_only_beside_a_finding_that_explains_it(repository):
    rewrite = {"wrong.txt": CLEAN.replace("63u - me", "me"), "racy.txt": RACY}
    write(repository, {"a.wgsl": CLEAN, "portbench.toml": SETTINGS})
    for (name, text), code in zip(rewrite.items(), (1, 0), strict=True):
        write(repository, {"new.wgsl": text})
        assert verify("a.wgsl", "--variant", "new.wgsl", "--update-known").returncode == code, name


def test_a_known_wrong_answer_hides_no_further_fault(repository):
    def gate(text, *flags):
        write(repository, {"new.wgsl": text})
        return verify("a.wgsl", "--variant", "new.wgsl", *flags).returncode

    write(repository, {"a.wgsl": CLEAN, "portbench.toml": SETTINGS})
    assert gate(RACY, "--update-known") == 0
    assert gate(f"// moved\nconst UNUSED = 1;\n{RACY}".replace("    ", "\t")) == 0
    assert gate(RACY.replace(READ, f"{READ}    dst[me] += 1u;\n")) == 1


def test_no_entry_hides_another_failure_on_an_adapter(repository, monkeypatch, runner):
    def gate(status, reason, *flags):
        monkeypatch.setattr(runner, "verify", lambda *_: Outcome(status=status, reason=reason))
        return verify("--no-emulate-only", *flags).returncode

    monkeypatch.setattr(Adapters, "start", lambda *_, **__: None)
    monkeypatch.setattr(Adapters, "runners", lambda _: [runner])
    monkeypatch.setattr(run, "_try_settings", lambda _: None)
    adopt(repository, a=RACY)
    assert gate("crashed", "as a race may") == 0
    assert gate("error", "the driver refuses it") == 1
    adopt(repository, a=CLEAN)
    assert gate("crashed", "a panic at line 7", "--update-known") == 0
    assert gate("crashed", "a panic at line 8") == 0
    assert gate("crashed", "it was killed") == 1
    write(repository, {"a.wgsl": CLEAN.replace("63u - me", "me")})
    assert gate("crashed", "a panic at line 7") == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"name": "my package"}', "is no list of known findings"),
        ("{\n<<<<<<< HEAD\n=======\n>>>>>>> theirs\n}", "conflict markers"),
        ('{"format": "portbench-known", "version": 2}', "from a later portbench"),
    ],
)
def test_another_file_is_neither_read_nor_overwritten(repository, text, cause):
    write(repository, {"known.json": text})
    done = adopt(repository, a=RACY)
    assert done.returncode == 2 and cause in done.stderr
    assert Path("known.json").read_text() == text
