"""map.html, driven in Chromium with the network off."""

import base64
import csv
import json
import re
import shutil
import zlib

import numpy as np
import pandas as pd
import pytest
from helpers import blobs

from blindtune.explorer import Grouping, Legend, map_page
from blindtune.features.describing import describe
from blindtune.features.extract import extract_features
from blindtune.features.opening import open_table
from blindtune.features.spec import Data

TAG = "<img src=x onerror=window.ran=1>"
ODD_IDS = [TAG, "=1+1", "</script><b>$x", 'a,"b"']
FLAGS = ["--disable-quic", "--disable-background-networking", "--enable-unsafe-swiftshader"]
PIXELS = """([x, y]) => {
    const {xaxis, yaxis} = map._fullLayout, box = map.getBoundingClientRect();
    return [box.x + xaxis.l2p(x), box.y + yaxis.l2p(y)];
}"""


def page_of(frame, points, groups, **data):
    features = extract_features(open_table(frame, Data(**data)), Data(**data))
    first = np.unique(features.origin, return_index=True)[1]
    level = Grouping("level_1", groups[first], describe(features, groups[first]))
    return map_page(features, points[first], Legend([level], 0, np.linspace(0, 1, len(first))))


def content(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])


@pytest.fixture(scope="module", params=[[], ["--disable-3d-apis"]], ids=["webgl", "no webgl"])
def browser(request):
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS + request.param)


@pytest.fixture
def visit(browser, tmp_path):
    context, problems = browser.new_context(offline=True), []
    page = context.new_page()
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("request", lambda request: request.url.startswith(("file:", "blob:", "data:")) or problems.append(request))

    def opened(html):
        (tmp_path / "map.html").write_text(html, "utf-8")
        page.goto((tmp_path / "map.html").as_uri())
        page.wait_for_selector("#count:has-text('rows')", timeout=120_000)
        return page

    yield opened
    assert not problems and page.locator("img").count() == 0 and page.evaluate("window.ran") is None
    context.close()


def shows(page, selector, text):
    from playwright.sync_api import expect

    expect(page.locator(selector)).to_contain_text(text, timeout=30_000)


def saved(page):
    with page.expect_download() as download:
        page.click("#save")
    with download.value.path().open(newline="", encoding="utf-8") as file:
        return [cell for (cell,) in csv.reader(file)]


def colours(page):
    return dict(page.evaluate("map.data.flatMap((own) => own.x.map((x) => [x, own.marker.color]))"))


def test_hover_recolour_search_select_and_save(visit):
    frame, groups = blobs(90)
    frame = frame.rename(columns={"x0": f"{TAG}0"}).assign(kind=np.array([TAG, "b", "c"])[groups])
    ids = [*ODD_IDS, *(f"r{row}" for row in range(4, 90))]
    points = np.c_[100 * groups + np.arange(90), np.arange(90) % 7].astype(float)
    page = visit(page_of(frame.assign(name=ids, truth=frame["kind"]), points, groups, id="name", label="truth"))
    shows(page, "footer", "row-level data")

    page.mouse.move(*page.evaluate(PIXELS, points[0].tolist()), steps=3)
    for line in (f"name: {TAG}", f"x1: {frame['x1'][0]}", f"kind: {TAG}", f"label: {TAG}"):
        shows(page, "#tip", line)
    assert len({(x // 100, colour) for x, colour in colours(page).items()}) == len({*colours(page).values()}) == 3

    page.mouse.move(*(place := page.evaluate(PIXELS, points[1].tolist())))
    shows(page, "#tip", "name: =1+1")
    page.mouse.click(*place)
    shows(page, "#details", "Markers of group 1")
    assert saved(page) == ["name", "'=1+1", *ids[4::3]]
    page.click("#details button:has-text('x1')")
    shows(page, "#legend h2", "x1")
    assert [colours(page)[points[row, 0]] for row in (frame["x1"].argmin(), frame["x1"].argmax())] == [
        "#fde725",
        "#440154",
    ]
    page.select_option("#colour", label="label")
    shows(page, "#legend", TAG)

    page.fill("#search", "ONERROR")
    shows(page, "#count", "1 selected")
    shows(page, "#details", TAG)

    for tool, corners, wanted in [
        ("#select", [(-5, -0.2), (95, 6.2)], [TAG, ODD_IDS[3], *ids[6::3]]),
        ("#lasso", [(195, -0.2), (295, -0.2), (295, 0.5), (195, 0.5)], ids[14::21]),
    ]:
        page.click(tool)
        for number, corner in enumerate(corners):
            page.mouse.move(*page.evaluate(PIXELS, corner), steps=3)
            if not number:
                page.mouse.down()
        page.mouse.up()
        shows(page, "#count", f"{len(wanted)} selected")
        assert saved(page) == ["name", *wanted]

    before = page.evaluate("map.layout.xaxis.range")
    page.mouse.move(300, 300)
    page.mouse.wheel(0, -300)
    page.wait_for_function(
        "(width) => map.layout.xaxis.range[1] - map.layout.xaxis.range[0] < width", arg=np.ptp(before)
    )
    page.click("#reset")
    assert page.evaluate("map.layout.xaxis.range") == before


def test_texts_are_searched_and_coloured_by_their_words(visit):
    groups = np.arange(60) % 2
    texts = [f"{('pear jam', 'pearl ring')[own]} w{row // 2} {TAG}" for row, own in enumerate(groups)]
    points = np.c_[np.arange(60.0), groups]
    page = visit(page_of(pd.DataFrame({"text": texts}), points, groups, text="text", text_model="tfidf"))
    page.mouse.move(*page.evaluate(PIXELS, [7, 1]), steps=3)
    shows(page, "#tip", texts[7])
    page.select_option("#colour", label="pear")
    page.click("#legend button:has-text('has the word')")
    assert saved(page) == ["row", *map(str, range(0, 60, 2))]
    page.fill("#search", "ring w29")
    shows(page, "#details", f"59: {texts[59]}")


def shade(page, title):
    """In the order of the input."""
    held = content(page)
    (own,) = (own for own in held["shades"] if own["title"] == title)
    values, rows = (
        np.frombuffer(zlib.decompress(base64.b64decode(text)), "<f4") for text in (own["values"], held["rows"])
    )
    values = values[rows.argsort()]
    return values if own["names"] is None else np.array(own["names"])[values.astype(int)]


def test_the_page_holds_the_tables_own_values():
    frame, groups = blobs(90)
    days = np.arange(18_000, 18_090)
    frame = frame.assign(day=pd.to_datetime(days, unit="D"), flag=groups == 1, side=np.array([*"LRL"])[groups])
    page = page_of(frame, frame[["x0", "x1"]].to_numpy(), groups)
    for name, wanted in {"x2": frame["x2"], "day": days, "flag": groups == 1}.items():
        assert shade(page, name) == pytest.approx(np.array(wanted, float), abs=1e-3)
    assert shade(page, "side").tolist() == frame["side"].tolist()


def test_the_page_holds_the_normalised_counts_of_marker_genes():
    from scipy.sparse import csr_array

    groups = np.arange(90) % 3
    counts = np.random.default_rng(0).poisson(np.where(np.arange(120) == groups[:, None], 30, 1))
    totals, page = counts.sum(axis=1), page_of(csr_array(counts), counts[:, :2], groups)
    scaled = counts[:, 1] / totals * np.ceil(np.median(totals) / 5)
    assert shade(page, "column_2") == pytest.approx(np.log1p(scaled), abs=0.01)


@pytest.mark.parametrize(("id_length", "kept"), [(8, range(100_000, 100_001)), (200, range(20_000, 50_000))])
def test_a_large_table_is_thinned_so_that_a_small_group_stays(id_length, kept):
    frame, groups = blobs(120_000 if id_length < 100 else 60_000, columns=14)
    groups[-20:] = 3
    ids = [f"r{row}".ljust(id_length, "x") for row in range(len(frame))]
    page = page_of(frame.assign(name=ids), frame.to_numpy()[:, :2], groups, id="name")
    held = content(page)["ids"]
    assert len(page.encode()) < 15e6 and len({*held}) in kept and {*ids[-20:]} <= {*held}


def test_a_study_writes_the_same_page_anywhere(study, tmp_path):
    frame, _ = blobs(90)
    frame.loc[5] = np.nan
    first, second = (study(frame, mode="embedding", space={"n_components": [3]}) for _ in range(2))
    page = (first.path / "map.html").read_text("utf-8")
    assert page == (second.path / "map.html").read_text("utf-8") and str(tmp_path) not in page
    assert sorted(map(int, content(page)["ids"])) == [row for row in range(90) if row != 5]
    drawn = pd.read_csv(first.path / "map.csv")
    assert list(drawn) == ["row", "x", "y"] and drawn["x"].isna().tolist() == [row == 5 for row in range(90)]
