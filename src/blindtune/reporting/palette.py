"""The colour and the shape of each group, which its number alone decides, in the figures and in map.html alike."""

import math

# The first six are Okabe and Ito's. The others were chosen to lie far from all the rest in CAM02-UCS, and farthest
# from those of their own row, with normal vision and with simulated protanopia, deuteranopia and tritanopia.
COLOURS = (
    "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#881144",
    "#5522CC", "#FFBB99", "#442255", "#8888EE", "#995544", "#776688", "#551100",
    "#88CC66", "#AA44EE", "#555500", "#00EEFF", "#113322", "#888844", "#006666",
)  # fmt: skip
COLOURS_PER_SHAPE = 7
SHAPES = ("circle", "triangle", "square", "diamond", "cross")
DISTINCT_GROUPS = math.lcm(len(COLOURS), COLOURS_PER_SHAPE * len(SHAPES))
"""After this many groups, the pairs of a colour and a shape repeat."""


def group_colour(group: int) -> str:
    return COLOURS[group % len(COLOURS)]


def group_shape(group: int) -> str:
    """Each row of colours has its shape, since colour alone tells few groups apart for a colour-blind reader."""
    return SHAPES[group // COLOURS_PER_SHAPE % len(SHAPES)]
