"""The keys of `[data]`."""

from typing import Literal, Self

from pydantic import model_validator

from blindtune.tables.spec import Reading

Metric = Literal[
    "euclidean", "manhattan", "chebyshev", "cosine", "correlation", "canberra", "braycurtis", "hamming",
    "jaccard",
]  # fmt: skip


class Data(Reading):
    path: str | None = None
    example: Literal["digits", "iris", "wine"] | None = None
    id: str | None = None
    label: str | None = None
    columns: list[str] = []
    exclude: list[str] = []
    scaling: Literal["standard", "robust", "none"] | None = None
    metric: Metric = "euclidean"
    missing: Literal["drop", "median", "error"] = "drop"

    @model_validator(mode="after")
    def _one_table(self) -> Self:
        if self.path and self.example:
            raise ValueError("path and example are both set. Remove one")
        return self
