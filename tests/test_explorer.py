"""map.html, driven in Chromium with the network off."""

import csv
import io
import json
import re
import shutil
import tomllib

import numpy as np
import pandas as pd
import pytest
from helpers import blobs
from scipy.sparse import csr_array

from blindtune.explorer import Grouping, Legend, map_page
from blindtune.features.describing import describe
from blindtune.features.extract import extract_features
from blindtune.features.opening import open_table
from blindtune.features.spec import Data
from blindtune.reporting.palette import group_colour, group_shape

TAG = "<img src=x onerror=window.ran=1>"
ODD_IDS = [TAG, "=1+1", "</script><b>$x", 'a,"b"']
FLAGS = ["--disable-quic", "--disable-background-networking", "--enable-unsafe-swiftshader"]
PIXELS = """([x, y]) => {
    const {xaxis, yaxis} = map._fullLayout, box = map.getBoundingClientRect();
    return [box.x + xaxis.l2p(x), box.y + yaxis.l2p(y)];
}"""


def features_of(table, **data):
    return extract_features(open_table(table, Data(**data)), Data(**data))


def grid(rows):
    """Points ten to a line, far enough apart to point at."""
    return np.c_[np.arange(rows) % 10, np.arange(rows) // 10].astype(float)


def around(first, last):
    """The corners of a loop around these rows of the grid's first line."""
    return [(first - 0.4, -0.3), (last + 0.4, -0.3), (last + 0.4, 0.4), (first - 0.4, 0.4)]


def page_of(table, points, groups, **data):
    features = features_of(table, **data)
    distinct, first = np.unique(features.origin, return_index=True)
    first = first[distinct >= 0]
    level = Grouping("level_1", groups[first], describe(features, groups[first]))
    return map_page(features, points[first], Legend([level], 0, np.linspace(0, 1, len(first))))


def content(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])


@pytest.fixture(scope="module")
def browser(request):
    """Without WebGL unless a test asks for it, since it is slow to emulate."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=FLAGS + ["--disable-3d-apis"] * (getattr(request, "param", "") != "webgl")
        )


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


def downloaded(page, button, name):
    with page.expect_download() as download:
        page.click(button)
    assert download.value.suggested_filename == name
    return download.value.path().read_bytes().decode()


def saved(page):
    return [cell for (cell,) in csv.reader(io.StringIO(downloaded(page, "#save", "selection.csv"), newline=""))]


def find(page, query, wanted):
    """Searches, and waits until the count or the panel says what is wanted."""
    page.fill("#search", query)
    page.wait_for_selector(f":is(#count, #details):has-text('{wanted}')")


def tip_at(page, point):
    page.mouse.move(*page.evaluate(PIXELS, point.tolist()), steps=2)
    return page.locator("#tip:visible").inner_text().splitlines()


def drag(page, corners):
    for number, corner in enumerate(corners):
        page.mouse.move(*page.evaluate(PIXELS, corner), steps=3)
        if not number:
            page.mouse.down()
    page.mouse.up()


def colours(page):
    return dict(page.evaluate("map.data.flatMap((trace) => trace.x.map((x) => [x, trace.marker.color]))"))


@pytest.mark.parametrize("browser", ["webgl", "no webgl"], indirect=True)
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
    shows(page, "#details", "Group 1 ·")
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
    page.click("#reset")

    for tool, corners, wanted in [
        ("#select", [(-5, -0.2), (95, 6.2)], [TAG, ODD_IDS[3], *ids[6::3]]),
        ("#lasso", [(195, -0.2), (295, -0.2), (295, 0.5), (195, 0.5)], ids[14::21]),
    ]:
        page.click(tool)
        drag(page, corners)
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
    shows(page, "#details", f"row: 59{texts[59]}")


def test_cells_are_shown_as_in_the_input(visit, tmp_path):
    frame, groups = blobs(300)
    frame = frame.assign(
        price=[f"{1914754 + 10_001 * (row * 37 % 101)}" for row in range(300)],
        seen=[f"2019-04-{10 + row % 9} 23:52" for row in range(300)],
        town=["Ys", *np.array([*"ABC"])[groups[1:]]],
        paid=np.where(groups, "yes", "no"),
    ).astype({"x1": str, "x2": str})
    frame.loc[0, ["x1", "x2"]] = "", "1.50"
    frame.to_csv(tmp_path / "t.csv", index=False)
    page = visit(page_of(tmp_path / "t.csv", grid(300), groups))
    cells = ["price: 1914754", "seen: 2019-04-10 23:52", "town: Ys", "paid: no", "x1: (empty)", "x2: 1.50"]
    assert {*cells} <= {*tip_at(page, grid(300)[0])}
    find(page, "0", "1 selected")
    assert {*cells} <= {*page.locator("#details p").all_inner_texts()}
    for column, line in (("x1", "no value"), ("town", "Ys")):
        page.select_option("#colour", label=column)
        page.click(f"#legend button:has-text('{line}')")
        assert saved(page) == ["row", "0"]


def test_numbers_and_times_in_memory_keep_their_digits(visit):
    frame, groups = blobs(90)
    times = pd.Timestamp("2019-04-14 23:52") + pd.to_timedelta(np.arange(90) * 7 % 40, unit="D")
    frame = frame.assign(x1=np.float32(0.1) * np.float32(1 + groups), x2=1914754.0 + 1e5 * frame["x2"].diff().fillna(0))
    page = visit(page_of(frame.assign(seen=times), grid(90), groups))
    assert {"x1: 0.1", "x2: 1914754", "seen: 2019-04-14 23:52:00"} <= {*tip_at(page, grid(90)[0])}


def test_every_marker_gene_colours_the_map_and_gives_its_count(visit):
    groups = np.arange(280) % 14
    counts = np.random.default_rng(0).poisson(np.where(np.arange(280) // 20 == groups[:, None], 30, 1))
    page = visit(page_of(csr_array(counts), grid(280), groups))
    assert len({*page.evaluate("map.data.map((trace) => trace.marker.color)")}) == 14

    listed = [
        marker["shade"] for group in content(page.content())["levels"][0]["groups"] for marker in group["markers"]
    ]
    assert len({*listed}) == 140 and {*listed} <= {*page.locator("#colour option").all_inner_texts()}
    page.click("#legend button:has-text('13 ·')")
    assert page.locator("#details div.entry").count() == 0
    last = page.locator("#details button.entry").nth(9)
    gene = last.locator(".text").inner_text()
    last.click()
    shows(page, "#legend h2", gene)
    assert f"{gene}: {counts[13, int(gene.removeprefix('column_')) - 1]}" in tip_at(page, grid(280)[13])


def test_14_labels_and_their_groups_have_the_colours_of_the_figures(visit):
    groups = np.arange(140) % 14
    page = visit(page_of(blobs(140)[0].assign(truth=[f"t{n:02}" for n in groups]), grid(140), groups, label="truth"))
    for shade in ("level_1", "label"):
        page.select_option("#colour", label=shade)
        drawn = page.evaluate("map.data.map((trace) => [trace.marker.color, trace.marker.symbol.split('-')[0]])")
        assert drawn == [[group_colour(group), group_shape(group)] for group in range(14)]


def test_an_exact_id_gives_its_row_the_view_moves_and_its_dot_wins_the_hover(visit):
    frame, groups = blobs(1_500)
    frame.loc[13] = np.nan
    points = np.random.default_rng(0).normal(size=(1_500, 2))
    points[120] = points[12] + [0.003, 0]
    page = visit(page_of(frame.assign(name=[f"cell_{row}" for row in range(1_500)]), points, groups, id="name"))
    whole = np.ptp(page.evaluate("map.layout.xaxis.range"))
    find(page, "cell_12", "1 selected")
    assert saved(page) == ["name", "cell_12"]
    view = page.evaluate("map.layout.xaxis.range")
    assert np.mean(view) == pytest.approx(points[12, 0], abs=1e-4) and np.ptp(view) < whole / 5
    assert tip_at(page, points[120])[0] == "name: cell_12"

    find(page, "cell_13", "cell_13 was left out")
    assert page.inner_text("#count") == "1,499 rows"
    find(page, "ell_149", "No id is exactly")
    assert page.inner_text("#count") == "11 selected"
    find(page, "nobody", "No row matches")


def test_a_word_matches_whole_words_in_the_whole_text(visit):
    special = ["the current one", "Rent is due", "filler " * 100 + "rent, at last", "今天的足球比赛", "किताब", "किताबें"]
    texts = [f"{text} w{row % 15}" for row, text in enumerate(special + [f"pear v{n // 2}" for n in range(54)])]
    page = visit(page_of(pd.DataFrame({"text": texts}), grid(60), np.arange(60) % 2, text="text", text_model="tfidf"))
    for words, rows in (("rent", "12"), ("足球", "3"), ("last RENT", "2"), ("किताब", "4")):
        find(page, words, f"w{rows[0]}")
        assert saved(page) == ["row", *rows] and page.locator("#details .warning").count() == 0


def test_a_search_in_texts_that_were_cut_says_so(visit, monkeypatch):
    monkeypatch.setattr("blindtune.explorer.page.ROW_BYTES", 30_000)
    texts = [f"w{row % 15} v{row // 2} {'filler ' * 200} rent" for row in range(60)]
    page = visit(page_of(pd.DataFrame({"text": texts}), grid(60), np.arange(60) % 2, text="text", text_model="tfidf"))
    find(page, "rent", "characters of each text were searched")


def two_levels(edits=""):
    """The finer level is the study's, and has no group 1."""
    frame, _ = blobs(120)
    features = features_of(frame.assign(name=[f"-A{row}" for row in range(120)]), id="name")
    coarse, fine = np.arange(120) // 60, np.array([0, 2, 3, 4])[np.arange(120) // 30]
    descriptions = describe(features, fine)
    descriptions[3] = descriptions[3].model_copy(update={"name": ", ".join(["HLA-DPA1", "MT-ATP6", "NKX2-1"] * 5)})
    levels = [
        Grouping("level_1", coarse, describe(features, coarse)),
        Grouping("level_2", fine, descriptions, [True, None, False, True, None], [0.002, None, 0.4, 1e-9, None]),
    ]
    return map_page(features, grid(120), Legend(levels, 1, np.ones(120), f"Not sure. {TAG}", edits), f"mice {TAG}")


def test_the_page_names_the_study_and_tells_unproven_groups_from_proven_ones(visit):
    page = visit(two_levels())
    assert page.title().startswith(f"mice {TAG}") and page.inner_text("h1") == f"mice {TAG}"
    assert page.inner_text("#verdict") == f"Not sure. {TAG}"
    lines = [line.split() for line in page.locator("#legend button").all_inner_texts()]
    assert [(line[0], *{"unproven", "untested"} & {*line}) for line in lines] == [
        ("0",), ("2", "unproven"), ("3",), ("4", "untested"),
    ]  # fmt: skip
    assert page.locator("#map .annotation-text").all_text_contents() == ["0", "2?", "3", "4"]
    page.click("#legend button:has-text('0 ·')")
    shows(page, "#details", "is separate from its nearest neighbour (p = 0.002)")
    page.click("#legend button:has-text('2 ·')")
    shows(page, "#details .warning", "Unproven: the test did not part it from its nearest neighbour (p = 0.4)")


def test_no_count_or_name_breaks_across_lines(visit):
    page = visit(two_levels())
    page.click("#legend button:has-text('3 ·')")
    broken = """() => {
        const walker = document.createTreeWalker(document.querySelector("aside"), NodeFilter.SHOW_TEXT), found = [];
        while (walker.nextNode()) {
            for (const word of walker.currentNode.data.matchAll(/\\S+/g)) {
                const range = new Range();
                range.setStart(walker.currentNode, word.index);
                range.setEnd(walker.currentNode, word.index + word[0].length);
                if (range.getClientRects().length > 1) found.push(word[0]);
            }
        }
        return found;
    }"""
    for width in range(250, 400, 15):
        page.evaluate("(width) => { document.body.style.gridTemplateColumns = `1fr ${width}px`; }", width)
        assert page.evaluate(broken) == []


def test_a_groups_panel_closes_with_its_level(visit):
    page = visit(two_levels())
    page.click("#legend button:has-text('4 ·')")
    shows(page, "#details", "Group 4")
    page.select_option("#colour", label="level_1")
    assert page.inner_text("#details") == "" and page.inner_text("#count") == "120 rows"


def test_shift_adds_to_a_selection_whose_ids_are_saved_guarded_or_exact(visit):
    page = visit(two_levels())
    page.click("#lasso")
    drag(page, around(0, 2))
    shows(page, "#count", "3 selected")
    page.keyboard.down("Shift")
    drag(page, around(6, 7))
    page.keyboard.up("Shift")
    shows(page, "#count", "5 selected")
    ids = [f"-A{row}" for row in (0, 1, 2, 6, 7)]
    assert saved(page) == ["name", *(f"'{name}" for name in ids)]
    assert downloaded(page, "#save-exact", "selection.txt").splitlines() == ids
    drag(page, around(4, 5))
    shows(page, "#count", "2 selected")


def submit(page, form, text):
    page.fill(f"#{form} input", text)
    page.click(f"#{form} button")


def test_names_and_merges_are_saved_after_the_studys_earlier_edits(visit):
    page, name = visit(two_levels("[[edit]]\nmerge = [0, 1]")), f'T "cells" \\ 細胞\x7f {TAG}'
    assert page.is_hidden("#edits")
    page.click("#legend button:has-text('4 ·')")
    page.select_option("#merging select", "2")
    page.click("#merging button")
    shows(page, "#count", "60 selected")
    submit(page, "naming", name)
    submit(page, "naming", "a mistake")
    page.click("#undo")
    lines = page.locator("#legend button").all_inner_texts()
    assert [(line[0], line[-2:]) for line in lines] == [("0", "30"), ("2", "60"), ("3", "30")] and TAG in lines[1]
    assert {*page.evaluate("map.data.map((trace) => trace.marker.color)")} == {*map(group_colour, (0, 2, 3))}
    shows(page, "#edits", "blindtune revise FOLDER --from edits.toml")
    edits = tomllib.loads(downloaded(page, "#save-edits", "edits.toml"))
    assert edits == {"edit": [{"merge": [0, 1]}, {"merge": [2, 4]}, {"name": {"2": name}}]}

    page.select_option("#colour", label="level_1")
    page.click("#legend button:has-text('1 ·')")
    submit(page, "naming", "B")
    edits = tomllib.loads(downloaded(page, "#save-edits", "edits.toml"))
    assert edits == {"edit": [{"merge": [0, 1]}, {"level": 1}, {"name": {"1": "B"}}]}


@pytest.mark.parametrize("data", [{"id": "name"}, {"exclude": ["name"]}])
def test_selections_get_classes_that_are_saved_as_hints(visit, data):
    frame, groups = blobs(120)
    frame.loc[0] = np.nan
    page = visit(page_of(frame.assign(name=[f"r{row}" for row in range(120)]), grid(120), groups, **data))
    page.click("#lasso")
    for rows, hint in (((5, 7), "B, naive"), ((2, 5), "T"), ((8, 9), "a mistake")):
        drag(page, around(*rows))
        shows(page, "#count", f"{rows[1] - rows[0] + 1} selected")
        submit(page, "hinting", hint)
    page.click("#hint-list .hint:has-text('a mistake') >> text=Remove")
    shows(page, "#hints", "--hints hints.csv")
    wanted = pd.DataFrame(
        {"row": range(2, 8), "name": [f"r{row}" for row in range(2, 8)], "hint": [*"TTTT", *["B, naive"] * 2]}
    )
    hints = pd.read_csv(io.StringIO(downloaded(page, "#save-hints", "hints.csv")))
    assert hints.equals(wanted if "id" in data else wanted.drop(columns="name"))


def test_a_study_without_groups_has_a_page(visit):
    counts = np.random.default_rng(0).poisson(2, (60, 120))
    page = visit(page_of(csr_array(counts), grid(60), np.full(60, -1)))
    assert page.inner_text("#legend button").split() == ["in", "no", "group", "60"]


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
    assert content(page)["title"] == "the data"
    assert sorted(map(int, content(page)["ids"])) == [row for row in range(90) if row != 5]
    drawn = pd.read_csv(first.path / "map.csv")
    assert list(drawn) == ["row", "x", "y"] and drawn["x"].isna().tolist() == [row == 5 for row in range(90)]
