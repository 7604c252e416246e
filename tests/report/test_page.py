"""The page, in a real browser."""

import contextlib
import csv
import io
import re

import pytest
from made_up import HOSTILE
from tools import chromium

PHONE, DESKTOP = {"width": 390, "height": 844}, {"width": 1280, "height": 800}
OPEN_ALL = "document.querySelectorAll('main details').forEach(each => each.open = true)"
PAPER = "getComputedStyle(document.body).backgroundColor"


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def visit(browser, shipped):
    """Opens a page, and fails if it asks for another file or logs anything."""
    seen = []
    with contextlib.ExitStack() as pages:

        def opened(site=shipped, anchor="", viewport=DESKTOP, **options):
            page = pages.enter_context(browser.new_context(viewport=viewport, **options)).new_page()
            page.on("request", lambda request: seen.append(request.url))
            page.on("console", lambda message: seen.append(message.text))
            page.on("pageerror", lambda error: seen.append(str(error)))
            page.goto((site / "index.html").as_uri() + anchor)
            return page

        yield opened
    assert all(each.startswith(("data:", "blob:")) or "/index.html" in each for each in seen), seen


def section(page, anchor):
    return page.locator(f"section:has(> #{anchor})")


def test_the_first_screen_holds_a_picture_and_five_linked_sentences(visit):
    page = visit()
    summary = page.locator(".summary")
    box = summary.bounding_box()
    assert box["y"] + box["height"] <= DESKTOP["height"]
    assert summary.locator("svg").count() == 1 and summary.locator("li:has(a)").count() == 5
    summary.get_by_role("link", name="What to ship").click()
    assert 0 < page.locator("#what-to-ship").bounding_box()["y"] < 120


@pytest.mark.parametrize("viewport", [PHONE, DESKTOP])
def test_nothing_overflows_and_the_contents_stay_in_reach(visit, viewport):
    page = visit(viewport=viewport, anchor="#portability")
    if viewport is PHONE:
        page.locator(".contents summary").click()
    link = page.locator("nav a:visible", has_text="Vendors")
    assert 0 < link.bounding_box()["y"] < viewport["height"]
    link.click()
    assert page.locator(".menu[open]").count() == 0

    page.evaluate(OPEN_ALL)
    assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"]
    sideways = "tables => tables.filter(each => each.scrollWidth > each.clientWidth).length"
    assert page.locator(":is(.cards, .narrow) .scroll").evaluate_all(sideways) == 0
    stray = """texts => texts.filter(text => {
        const [own, svg] = [text, text.closest('svg')].map(each => each.getBoundingClientRect());
        return own.left < svg.left - 8 || own.right > svg.right + 8 || own.bottom > svg.bottom;
    }).map(text => text.textContent)"""
    assert page.locator("svg text").evaluate_all(stray) == []


def test_links_lead_to_anchors_that_are_made_of_names(visit):
    page = visit(anchor="#folded-loops")
    assert page.locator("details:has(> summary #folded-loops) svg").first.is_visible()
    ids = page.locator("[id]").evaluate_all("each => each.map(element => element.id)")
    targets = page.locator("a").evaluate_all("links => links.map(link => link.hash.slice(1))")
    assert len(ids) == len(set(ids)) and set(ids) >= set(targets) >= {"subgroup-sizes", "gemv"}


def test_choosing_adapters(visit):
    page = visit()
    transposes = section(page, "the-bit-transpose")
    transposes.locator("summary").first.click()

    def shown():
        panels = transposes.locator("figure").first.locator("svg:visible")
        names = panels.evaluate_all("each => each.map(svg => svg.ariaLabel.split('.')[0])")
        cells = transposes.locator("table").first.locator("tr:visible > td:first-child")
        assert set(cells.all_inner_texts()) == set(names)
        return names

    assert "H200" in shown() and not any("lavapipe" in name for name in shown())
    page.locator(".menu:has(#adapters) summary").click()
    page.locator("#adapters").get_by_label("lavapipe (8 lanes)").check()
    page.locator("#adapters").get_by_label("H200").uncheck()
    assert "lavapipe (8 lanes)" in shown() and "H200" not in shown()
    for box in page.locator("#adapters input").all():
        box.uncheck()
    assert shown() == [] and transposes.locator(".none").first.is_visible()
    assert section(page, "subgroup-sizes").locator("svg").first.is_visible()


def test_a_value_and_its_interval_by_pointer_touch_and_keyboard(visit):
    page = visit(has_touch=True)
    panel, tip = page.locator(".summary .panel"), page.locator("#tip")
    points = panel.locator(".point")
    points.nth(1).hover()
    assert re.search(r"shuffle: [\d.]+ \[[\d.]+, [\d.]+\] .*transposes/s", tip.inner_text())
    page.mouse.move(0, 0)
    assert tip.is_hidden()
    points.nth(3).tap()
    assert "ballot" in tip.inner_text()
    page.keyboard.press("Escape")
    page.locator(".side a").last.focus()
    page.keyboard.press("Tab")
    assert "threadgroup" in tip.inner_text()
    page.keyboard.press("ArrowDown")
    assert "shuffle" in tip.inner_text()


def test_the_whole_row_of_a_bar_answers_for_itself(visit):
    page = visit()
    panel, tip = page.locator(".summary .panel"), page.locator("#tip")
    left, width = (panel.bounding_box()[key] for key in ("x", "width"))
    for point in panel.locator(".point").all():
        box = point.bounding_box()
        for share in (0.02, 0.35, 0.98):
            page.mouse.move(left + share * width, box["y"] + box["height"] / 2)
            assert tip.inner_text() == point.get_attribute("data-text")


def test_a_link_keeps_the_chosen_adapters_and_survives_a_stray_percent_sign(visit):
    page = visit(anchor="#100%")
    page.locator(".menu:has(#adapters) summary").click()
    page.locator("#adapters").get_by_label("lavapipe (8 lanes)").check()
    page.locator("#adapters").get_by_label("H200").uncheck()
    again = visit(anchor=page.url.partition("index.html")[2])
    names = again.locator("#adapters :checked").evaluate_all("each => each.map(box => box.name)")
    assert names == ["H100", "lavapipe (8 lanes)"]
    assert section(again, "copy").locator(".panel:visible").count() == 1


def test_copying_a_command(visit):
    page = visit(permissions=["clipboard-read", "clipboard-write"])
    page.locator(".copy").first.click()
    page.get_by_text("Copied").wait_for()
    command = page.locator(".commands pre").first.inner_text()
    assert page.evaluate("navigator.clipboard.readText()") == command


def test_a_phone_gets_legible_text_and_tables_that_keep_their_first_column(visit):
    page = visit(viewport=PHONE)
    page.evaluate(OPEN_ALL)
    least = """elements => Math.min(...elements.filter(each => each.checkVisibility()).map(each =>
        parseFloat(getComputedStyle(each).fontSize) * (each.getScreenCTM?.().d ?? 1)))"""
    assert page.locator("main :is(text, p, td, th, code, pre, button)").evaluate_all(least) >= 11
    table = section(page, "the-bit-transpose").locator(".numbers .scroll").first
    before = table.locator("td").first.bounding_box()["x"]
    assert table.evaluate("each => { each.scrollLeft = 200; return each.scrollLeft; }") == 200
    assert table.locator("td").first.bounding_box()["x"] == before


def downloaded(page, table):
    with page.expect_download() as download:
        table.get_by_text("Download CSV").click()
    return list(csv.reader(io.StringIO(download.value.path().read_text(encoding="utf-8-sig"))))


def test_downloading_the_rows_that_are_shown(visit):
    page = visit()
    section(page, "gemv").locator("summary").first.click()
    table = section(page, "gemv").locator(".table").first
    rows = downloaded(page, table)
    assert rows[0][0] == "adapter" and len(rows) == table.locator("tr:visible").count()
    assert rows[1] == [
        text.strip() for text in table.locator("tbody tr:first-child td").all_inner_texts()
    ]


def test_the_dark_theme_reaches_the_figures_and_print_is_light(visit):
    page = visit(color_scheme="dark")
    label = "getComputedStyle(document.querySelector('svg > text[style*=ink]')).fill"
    assert (
        page.evaluate(PAPER) == "rgb(20, 23, 28)" and page.evaluate(label) == "rgb(230, 233, 237)"
    )
    page.locator("#theme").click()
    assert page.evaluate(PAPER) == "rgb(255, 255, 255)"
    page.locator("#theme").click()
    page.emulate_media(media="print")
    assert page.evaluate(PAPER) == "rgb(255, 255, 255)" and page.locator("header").is_hidden()
    assert page.pdf(page_ranges="1").startswith(b"%PDF")


def test_it_reads_without_scripts(visit):
    page = visit(java_script_enabled=False)
    assert page.locator(".summary svg").is_visible() and page.locator("button:visible").count() == 0
    assert "[" in page.locator(".summary .point title").nth(1).text_content()
    section(page, "gemv").locator("summary").first.click()
    assert section(page, "gemv").locator("td").first.is_visible()


def test_names_stay_text(visit, hostile):
    page = visit(hostile / "site", viewport=PHONE)
    page.evaluate(OPEN_ALL)
    assert page.locator("script").count() == 1 and page.locator("a:not([href^='#'])").count() == 0
    assert HOSTILE[:-2] in page.inner_text("main")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.locator(".summary .point").nth(1).hover()
    assert "<script>x()</script>" in page.locator("#tip").inner_text()
    cells = [cell for row in downloaded(page, page.locator(".cards").last) for cell in row]
    assert f"'{HOSTILE[:-2]}" in cells and not any(cell.startswith("=") for cell in cells)
