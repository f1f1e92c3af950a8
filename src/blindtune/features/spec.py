"""The keys of `[data]`."""

from typing import Literal, Self

from pydantic import Field, model_validator

from blindtune.tables.spec import Reading

Metric = Literal[
    "euclidean", "manhattan", "chebyshev", "cosine", "correlation", "canberra", "braycurtis", "hamming",
    "jaccard",
]  # fmt: skip
UNSCALED_METRICS = ("cosine", "correlation", "braycurtis", "hamming", "jaccard")
"""Centring the columns would change what these mean."""
COLUMNWISE_METRICS = ("canberra", "braycurtis", "hamming", "jaccard")
"""These compare what two rows have of each column, and mean nothing on principal components."""


class Data(Reading):
    path: str | None = None
    example: Literal["digits", "iris", "wine"] | None = None
    id: str | None = None
    label: str | None = None
    hints: str | None = None
    hints_path: str | None = None
    batch: str | None = None
    text: str | None = None
    text_model: str = "Xenova/all-MiniLM-L6-v2"
    layer: str | None = None
    counts: bool | None = None
    min_counts: int | None = Field(None, ge=0)
    compensate: bool = True
    columns: list[str] = []
    exclude: list[str] = []
    scaling: Literal["standard", "robust", "none"] | None = None
    metric: Metric | None = None
    numbers_only: bool = False
    missing: Literal["nearest", "drop", "median", "error"] = "nearest"
    missing_values: list[str | float] | None = None
    errors: dict[str, str] = {}

    @property
    def takes_counts(self) -> bool | None:
        """Whether the columns are prepared as counts; None leaves that to their values."""
        return False if self.counts is None and self.metric in COLUMNWISE_METRICS else self.counts

    @model_validator(mode="after")
    def _one_table(self) -> Self:
        if self.path and self.example:
            raise ValueError("path and example are both set. Remove one")
        if self.hints and self.hints_path:
            raise ValueError("hints and hints_path are both set. Remove one")
        if self.text and self.columns:
            raise ValueError("text and columns are both set, but a study of texts uses no other column. Remove one")
        return self
