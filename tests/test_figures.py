"""Colours, the files of a figure, and the figures of the groups."""

from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from colorspacious import cspace_convert
from matplotlib.colors import to_hex, to_rgba_array
from matplotlib.figure import Figure
from scipy.sparse import csr_array

from blindtune.features.describing import describe
from blindtune.features.extract import extract_features
from blindtune.features.opening import open_table
from blindtune.features.spec import Data
from blindtune.reporting.document import Picture
from blindtune.reporting.drawing import GREY, render, scatter_groups
from blindtune.reporting.group_figures import group_pictures
from blindtune.reporting.group_summary import GroupSummary, summarise_groups
from blindtune.reporting.palette import group_colour, group_shape
from blindtune.store.packing import pack, unpack


def as_seen(colours, deficiency):
    """In CAM02-UCS, where about 1 is the least difference that can be seen, after Machado et al.'s simulation."""
    values = to_rgba_array(colours)[:, :3]
    if deficiency:
        values = cspace_convert(values, {"name": "sRGB1+CVD", "cvd_type": deficiency, "severity": 100}, "sRGB1")
    return cspace_convert(values.clip(0, 1), "sRGB1", "CAM02-UCS")


@pytest.mark.parametrize("deficiency", [None, "protanomaly", "deuteranomaly", "tritanomaly"])
def test_21_groups_can_be_told_from_each_other_and_from_noise(deficiency):
    *groups, noise, paper = as_seen([*map(group_colour, range(21)), GREY, "white"], deficiency)
    for first, second in combinations(range(21), 2):
        least = 19 if not deficiency else 10.5 if group_shape(first) == group_shape(second) else 9
        assert np.linalg.norm(groups[first] - groups[second]) > least
    assert min(np.linalg.norm(group - other) for group in groups for other in (noise, paper)) > 13


def test_a_group_looks_the_same_whatever_the_others_are():
    assert len({(group_colour(group), group_shape(group)) for group in range(105)}) == 105
    for groups in ([0, 1, 2, 9], [9, -1, 30, 30]):
        marks = scatter_groups(Figure().subplots(), np.eye(4)[:, :2], np.array(groups))
        assert to_hex(marks[9].get_facecolor()[0]).upper() == group_colour(9)


def test_an_svg_is_small_the_same_every_time_and_keeps_text_as_text():
    points, names = np.random.default_rng(0).normal(size=(5_000, 2)), ["<b>$x$", "足球"]
    picture = Picture("map", "", lambda figure: scatter_groups(figure.subplots(), points, np.arange(5_000) % 2, names))
    drawn = render(picture)
    assert drawn == render(picture) and drawn.png.startswith(b"\x89PNG") and len(drawn.svg) < 300_000
    assert [text.text for text in ElementTree.fromstring(drawn.svg).findall(".//{*}text")] == names


def summarised(table, groups):
    """The summary as it comes back from a study folder, and the texts in each of its figures."""
    features = extract_features(open_table(table, Data()), Data())
    descriptions = describe(features, groups)
    summary = unpack(pack(summarise_groups(features, groups, descriptions)), GroupSummary)
    pictures = group_pictures(summary, [description.name for description in descriptions])
    drawn = {picture.name: ElementTree.fromstring(render(picture).svg) for picture in pictures}
    return summary, {name: [text.text for text in svg.findall(".//{*}text")] for name, svg in drawn.items()}


def test_columns_are_drawn_in_the_users_units_and_no_cell_is_made_up():
    rng, groups = np.random.default_rng(0), np.array([0, 1, 4, 4, -1])[np.arange(300) % 5]
    frame = pd.DataFrame(rng.normal(size=(300, 4)), columns=["noise", "income", "twin", "age"])
    frame["income"] = 5e4 + 1e3 * (frame["income"] + 40 * (groups == 4))
    frame["twin"] += frame["income"] / 200
    frame["age"] += 30 + 3 * (groups == 1)
    frame.loc[7, "age"] = np.nan
    summary, texts = summarised(frame, groups)

    assert (summary.groups, summary.sizes, summary.noise_rows) == ([0, 1, 4], [60, 60, 120], 60)
    assert {"120 (40%)", "in no group"} <= {*texts["sizes"]}
    assert "age" in summary.pair.names and "noise" not in summary.pair.names
    assert summary.pair.values == pytest.approx(frame[[*summary.pair.names]].dropna().to_numpy(), rel=1e-6)
    scaled = (frame["income"] - frame["income"].mean()) / frame["income"].std(ddof=0)
    levels = summary.profiles.levels[:, summary.profiles.names.index("income")]
    assert levels == pytest.approx(scaled.groupby(groups).mean()[[0, 1, 4]].to_numpy(), abs=1e-4)
    assert [text.split()[0] for text in texts["markers"] if " · " in text] == ["0", "1", "4"]


def test_a_dot_plot_has_the_share_of_cells_with_each_gene():
    groups = np.arange(120) % 3
    counts = np.random.default_rng(0).poisson(np.where(np.arange(120) == groups[:, None], 9, 0.5))
    summary, texts = summarised(csr_array(counts), groups)
    assert [*texts] == ["markers", "sizes"] and "of cells" in texts["markers"]
    for gene in range(3):
        column = summary.profiles.names.index(f"column_{gene + 1}")
        assert summary.profiles.shares[:, column] == pytest.approx(
            pd.Series(counts[:, gene] > 0).groupby(groups).mean()
        )
        assert summary.profiles.levels[gene, column] == 1


@pytest.mark.parametrize(("label", "figures"), [(-1, []), (0, ["sizes"])])
def test_without_two_kinds_of_row_nothing_is_compared(label, figures):
    assert [*summarised(np.random.default_rng(0).normal(size=(50, 3)), np.full(50, label))[1]] == figures
