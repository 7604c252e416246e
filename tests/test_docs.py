import re
from pathlib import Path
from typing import get_args

import msgspec
import pytest
from typer.main import get_command

from portbench import Inspection, Result
from portbench.cli import app
from portbench.model.findings import Finding
from portbench.results.records import Record

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def text_of(page):
    return page.read_text(encoding="utf-8")


def links_in(page):
    for target in re.findall(r"\]\((?!http)([^)]+)\)", text_of(page)):
        name, _, anchor = target.partition("#")
        yield (page.parent / name).resolve() if name else page, anchor


def test_links_in_the_docs_lead_somewhere():
    for page in PAGES:
        for path, anchor in links_in(page):
            assert path.exists(), (page, path)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", text_of(path))
                slugs = [re.sub(r"[^\w -]", "", m).lower().replace(" ", "-") for m in headings]
                assert anchor in slugs, (page, path, anchor)


def test_the_readme_leads_to_every_page():
    readme, *others = PAGES
    assert {page.resolve() for page in others} <= {path for path, _ in links_in(readme)}


def test_the_commands_that_are_shown_have_those_flags():
    flags = {
        name: {"--help", *(flag for each in command.params for flag in each.opts)}
        for name, command in get_command(app).commands.items()
    }
    shown = [
        (page.name, name, flag)
        for page in PAGES
        for name, rest in re.findall(rf"portbench ({'|'.join(flags)}) ([^`#\n]*)", text_of(page))
        for flag in re.findall(r"--[a-z-]+", rest.partition(" -- ")[0])
    ]
    assert shown and [each for each in shown if each[2] not in flags[each[1]]] == []


def fields_within(info, seen=()):
    """Those of the structs inside it too. Findings have a section of their own."""
    if isinstance(info, msgspec.inspect.StructType):
        if info.cls in seen or (seen and info.cls is Finding):
            return
        for field in info.fields:
            yield field.encode_name
            yield from fields_within(field.type, (*seen, info.cls))
    for name in ("item_type", "value_type", "types", "item_types"):
        inner = getattr(info, name, ())
        for each in inner if isinstance(inner, tuple) else [inner]:
            yield from fields_within(each, seen)


SECTIONS = [(f"`{record.__struct_config__.tag}`", record) for record in get_args(Record)]
SECTIONS += [("`compiled`", Inspection), ("Findings", Finding), ("JSON rows", Result)]


@pytest.mark.parametrize(("heading", "struct"), SECTIONS)
def test_the_page_on_result_files_lists_every_field(heading, struct):
    page = text_of(ROOT / "docs/reference/result-files.md")
    section = page.partition(f"# {heading}\n")[2].partition("\n#")[0]
    fields = set(fields_within(msgspec.inspect.type_info(struct)))
    assert fields and fields - set(re.findall(r"`(\w+)`", section)) == set()
