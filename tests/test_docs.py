import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_links_in_the_docs_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        for target in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text(encoding="utf-8")):
            name, _, anchor = target.partition("#")
            path = page.parent / name if name else page
            assert path.exists(), (page, target)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8"))
                slugs = [re.sub(r"[^\w -]", "", m).lower().replace(" ", "-") for m in headings]
                assert anchor in slugs, (page, target)
