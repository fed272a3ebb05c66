"""Ways to read the report's page."""

import io
import os

import matplotlib.image
import numpy as np

IN_FIREFOX = os.environ.get("EMBEDTRUST_BROWSER") == "firefox"
AWKWARD = ["=1+1", "</script><b>x</b>", r"$\bad$", "_<!--<script>@{x} {{ 1 }} é"]
PLOT = "Bokeh.documents[0].roots()[0]"


def layer(page, name):
    """The coordinates that one layer of the map draws."""
    return np.transpose(
        page.evaluate(
            """name => ["x", "y"].map(
                axis => [...Bokeh.documents[0].get_model_by_name(name).data[axis]])""",
            name,
        )
    )


def view(page):
    return np.array(page.evaluate(f"[{PLOT}.x_range, {PLOT}.y_range].map(r => [r.start, r.end])"))


def position(page, point):
    """Where a point of the map lies inside its frame, in pixels."""
    (left, right), (bottom, top) = view(page)
    box = page.locator("#map").bounding_box()
    return {
        "x": (point[0] - left) / (right - left) * box["width"],
        "y": (top - point[1]) / (top - bottom) * box["height"],
    }


def next_frame(page):
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def painted(page, point):
    """The colour on screen at a point of the map."""
    next_frame(page)
    image = matplotlib.image.imread(io.BytesIO(page.locator("#map").screenshot()))
    pixel = position(page, point)
    return image[int(pixel["y"]), int(pixel["x"]), :3]


def listed(page):
    """The ids in the panel."""
    return page.locator("#inspector li button").all_text_contents()


def downloaded(page, frame=None):
    """The text of the file that the panel offers."""
    (frame or page).locator("#download").click()
    # Playwright hears of no download in Firefox, so the folder is watched.
    for _ in range(600):
        files = list(page.downloads.iterdir())
        if files and not {file.suffix for file in files} & {".part", ".crdownload"}:
            (file,) = files
            if text := file.read_bytes().decode():
                file.unlink()
                return text
        page.wait_for_timeout(50)
    raise TimeoutError("Nothing was downloaded.")


def find(page, text):
    page.fill("#search", text)
    page.press("#search", "Enter")
    return page.locator("#inspector")
