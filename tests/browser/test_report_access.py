"""The report by keyboard, on a phone, in the dark, on paper and in a notebook."""

import io

import matplotlib.image
import numpy as np
import pytest
from playwright.sync_api import expect
from probes import IN_FIREFOX, downloaded, listed, next_frame, view

from embedtrust.report import describe_methods, write_report

emulates_media = pytest.mark.skipif(IN_FIREFOX, reason="Playwright emulates no media in Firefox")


def test_the_focus_is_never_lost(visit, run):
    page = visit(run.path)
    entry = page.locator("#legend button", has_text="trustworthy")
    entry.press("Enter")
    expect(entry).to_be_focused()
    expect(entry).to_have_attribute("aria-pressed", "true")

    name = listed(page)[60]
    page.locator("#inspector li button").nth(60).press("Enter")
    expect(page.locator("#inspector h3")).to_have_text(name)
    expect(page.locator("#inspector h3")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.locator(":focus")).to_have_text(name)
    expect(page.locator(":focus")).to_be_in_viewport()
    page.keyboard.press("Escape")
    expect(page.locator(":focus")).to_have_text("The 20 lowest scores")
    expect(entry).to_have_attribute("aria-pressed", "false")

    page.locator("#new-rows button").first.press("Enter")
    expect(page.locator("#inspector h3:focus")).to_have_text("tonight")


def test_keys_pan_and_zoom(visit, run):
    page = visit(run.path)
    whole = view(page)
    page.click("#map", position={"x": 3, "y": 3})
    for key, step in {"ArrowRight": [1, 0], "ArrowUp": [0, 1], "ArrowLeft": [-1, 0]}.items():
        before, scrolled = view(page), page.evaluate("scrollY")
        page.keyboard.press(key)
        moved = (view(page) - before).round(9)
        np.testing.assert_array_equal(np.sign(moved), np.transpose([step, step]))
        assert page.evaluate("scrollY") == scrolled
    page.keyboard.press("+")
    np.testing.assert_allclose(np.diff(view(page)), np.diff(whole) / 2)
    page.keyboard.press("Home")
    np.testing.assert_allclose(view(page), whole)


def test_on_a_phone_a_table_says_how_many_columns_it_hides(visit, run):
    page = visit(run.path)
    hint = page.locator("#groups .overflow").first
    expect(hint).to_be_empty()
    page.set_viewport_size({"width": 390, "height": 800})
    next_frame(page)
    frame = page.locator("#groups .table").first
    edge = frame.bounding_box()["x"] + frame.bounding_box()["width"]
    boxes = [cell.bounding_box() for cell in frame.locator("thead th").all()]
    hidden = sum(box["x"] + box["width"] > edge + 1 for box in boxes)
    expect(hint).to_have_text(f"Scroll the table sideways for {hidden} more columns.")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


@emulates_media
def test_the_page_follows_the_dark_setting_except_on_paper(visit, run):
    def lightness(part):
        image = matplotlib.image.imread(io.BytesIO(page.locator(part).first.screenshot()))
        return np.quantile(image[..., :3].mean(axis=2), [0.5, 0.999])

    page = visit(run.path)
    page.emulate_media(color_scheme="dark")
    for part in ("#verdict", "#map", "#scores img"):
        background, brightest = lightness(part)
        assert background < 0.15 < 0.6 < brightest, part
    page.emulate_media(media="print")
    assert lightness("#verdict")[0] > 0.95


@emulates_media
def test_on_paper_the_map_and_the_whole_panel_fit(visit, run):
    page = visit(run.path)
    page.click("#legend button >> text=trustworthy")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 690, "height": 1000})  # A4, inside its margins
    cut_off = """parts => parts.filter(part => part.scrollHeight > part.clientHeight + 2
        || part.getBoundingClientRect().right > 690).map(part => part.outerHTML.slice(0, 60))"""
    assert (
        page.locator("#inspector, .whole, #legend, table, canvas:visible").evaluate_all(cut_off)
        == []
    )
    image = matplotlib.image.imread(io.BytesIO(page.locator("#printed-map").screenshot()))
    assert np.mean(image[..., 2] - image[..., 0] > 0.3) > 0.002  # the blue of trustworthy rows
    breaks = "parts => parts.map(part => getComputedStyle(part).breakAfter)"
    assert set(page.locator("h2, h3, h2 + p").evaluate_all(breaks)) == {"avoid"}


def test_the_methods_paragraph_is_copied(visit, run):
    page = visit(run.path)
    page.click("#copy-methods")
    expect(page.locator("#copied")).to_have_text("Copied.")
    page.evaluate("document.body.appendChild(document.createElement('textarea')).focus()")
    page.keyboard.press("ControlOrMeta+v")
    assert page.input_value("textarea").split() == describe_methods(run.audit, run.model).split()


def test_two_reports_work_side_by_side_in_a_notebook(visit, run, tmp_path):
    # The second takes the place of the first on disk, as when a cell is copied.
    shown = [write_report(tmp_path / "report.html", run.audit, ids=ids) for ids in (run.ids, None)]
    outputs = "".join(path._repr_html_() for path in shown)
    notebook = tmp_path / "notebook.html"
    notebook.write_text(f"<!DOCTYPE html><meta charset=utf-8><h1>Notebook</h1>{outputs}", "utf-8")
    page = visit(notebook, ready="h1")
    lowest = run.audit.scores_.argmin()
    for position, name in enumerate([run.ids[lowest], f"row {lowest}"]):
        frame = page.locator("iframe").nth(position).content_frame
        frame.locator("#explorer[aria-busy=false]").wait_for()
        frame.get_by_text("List all 200 rows").click()
        assert downloaded(page, frame).splitlines()[1].startswith(f"{name},")
    expect(page.locator("h1")).to_have_text("Notebook")
