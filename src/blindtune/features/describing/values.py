"""What is stored about each group."""

from blindtune.model import Value


class Marker(Value):
    feature: str
    effect: float
    """The group's mean less that of the other rows: in standard deviations, or for a word as a share of texts."""
    text: str
    """For the report, such as "median 5.1 (others 3.2)"."""
    variable: str = ""
    """The gene, word or column of the matrix that was compared. That of "sex = F" can be "sex = M"."""


class Description(Value):
    name: str
    markers: list[Marker]
    """Against all other rows, the strongest first."""
    examples: list[str] = []
    """The most typical texts. They are the content of rows, so they belong in map.html and in no report."""
    sibling: int | None = None
    """The nearest group that has the same parent, or of all groups if it is an only child."""
    sibling_markers: list[Marker] = []
    """Against that group alone."""
    follows_batch: bool = False
    """Whether its batches hold hardly any other rows, so that its markers may be those of the batches."""
