"""Colours, the files of a figure, and the figures of the groups."""

from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from colorspacious import cspace_convert
from matplotlib.colors import to_hex, to_rgba_array
from matplotlib.figure import Figure

from blindtune.reporting.document import Picture
from blindtune.reporting.drawing import GREY, render, scatter_groups
from blindtune.reporting.palette import group_colour, group_shape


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
