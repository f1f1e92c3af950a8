"""A column of raw text as features: a sentence model's vectors, and beside them the components of word pieces."""

from collections import Counter
from typing import Any, Literal

import numpy as np

from blindtune.errors import InputError, counted
from blindtune.features.cells import as_words
from blindtune.features.coding import Encoded
from blindtune.features.spec import Data
from blindtune.features.text_model import TFIDF
from blindtune.features.text_pieces import COMPONENTS, Pieces
from blindtune.features.text_topics import fit_topics, topic_vectors
from blindtune.features.text_vectors import MOST_PASSAGES, Embedder, Vectors
from blindtune.limits import MIN_ROWS
from blindtune.model import Value
from blindtune.tables.reader import TEXT
from blindtune.tables.table import Table

STOCK_ROWS = 15
"""A text in so many rows can be a group by itself."""


def texts_of(cells: Any) -> list[str]:
    """An empty text where there is none."""
    return [" ".join(text.split()) if text else "" for text in as_words(cells).to_pylist()]


def distinct_texts(texts: list[str]) -> list[str]:
    """Texts of one length are padded least, and a fixed order gives the same batches whatever the table's."""
    return sorted({*texts} - {""}, key=lambda text: (len(text), text))


def spread_over(texts: list[str], vectors: np.ndarray) -> np.ndarray:
    """From the vectors of the distinct texts, one for each row; NaN where there is none."""
    places = {text: place for place, text in enumerate(distinct_texts(texts))}
    padded = np.vstack([vectors, np.full((1, vectors.shape[1]), np.nan)], dtype=np.float32)
    return padded[[places.get(text, -1) for text in texts]]


class Texts(Value):
    family: Literal["texts"] = "texts"
    column: str
    model: str
    model_digest: str = ""
    """Empty if the study uses no model."""
    revision: str | None = None
    stock_answers: list[str] = []
    """Texts that are often repeated. They are kept even if they have nothing in common with another."""
    pieces: Pieces | None = None
    """Studies of format 2 have none. They have the model's vectors alone, or else the `loadings` of whole `words`."""
    words: list[str] = []
    loadings: np.ndarray | None = None

    @property
    def expected(self) -> list[str]:
        return [self.column]

    def read(self, table: Table) -> list[str]:
        is_list = table.columns.keys() - {table.index} == {TEXT}
        cells = table.columns[TEXT if is_list else table.require(self.column, "data.text")]
        try:
            return texts_of(cells)
        except (ValueError, NotImplementedError):
            raise InputError(f"{table.source}: data.text: column {self.column!r} holds no text.") from None

    def encode(self, table: Table) -> np.ndarray:
        texts = self.read(table)
        if not (distinct := distinct_texts(texts)):
            raise InputError(f"{table.source}: column {self.column!r} holds no text.")
        if self.loadings is not None:
            return spread_over(texts, topic_vectors(distinct, self.words, self.loadings))
        if self.pieces is None:
            return spread_over(texts, Embedder().embed_starts(distinct, self.model, self.model_digest).vectors)
        embedded = np.empty((len(distinct), 0), np.float32)
        if self.model_digest:
            embedded = Embedder().embed_again(distinct, self.model, self.revision, self.model_digest)
        return spread_over(texts, self.with_pieces(distinct, embedded))

    def with_pieces(self, texts: list[str], embedded: np.ndarray) -> np.ndarray:
        """Without the model's columns, nothing is known of a text that has none of the pieces."""
        assert self.pieces
        vectors, has_pieces = self.pieces.vectors(texts)
        if not embedded.size:
            stock = {*self.stock_answers}
            vectors[~has_pieces & np.array([text not in stock for text in texts])] = np.nan
        return np.hstack([embedded, vectors])


def encode_texts(table: Table, column: str, model: str, embedder: Embedder) -> tuple[Encoded[Texts], Vectors | None]:
    """Where there are both, the model's vectors are the `n_measures` leading columns, and the pieces' the others."""
    coding = Texts(column=column, model=model)
    texts = coding.read(table)
    if len(distinct := distinct_texts(texts)) < MIN_ROWS:
        raise InputError(
            f"{table.source}: {len(distinct)} distinct texts in {column!r}; at least {MIN_ROWS} are needed."
        )
    stock = sorted(text for text, count in Counter(filter(None, texts)).items() if count >= STOCK_ROWS)
    coding = coding.model_copy(update={"stock_answers": stock})
    coding, vectors, found = (_fit_as_in_format_2 if embedder.continues_format_2 else _fit)(coding, distinct, embedder)
    notes = _model_notes(model, found) if found else []
    if np.sum(~np.isnan(vectors[:, 0])) < MIN_ROWS:
        raise InputError(" ".join([f"{table.source}: the texts in {column!r} share too few words for TF-IDF.", *notes]))
    matrix = spread_over(texts, vectors)
    if lost := np.isnan(matrix[:, 0]).sum():
        reason = "no text" if coding.model_digest else "no text, or nothing in common with another"
        notes.append(f"Left out {counted(lost, 'row')} with {reason}.")
    roles = {"text": [column], "left out (beside the text)": [name for name in table.columns if name != column]}
    return Encoded(
        coding,
        matrix,
        "directions",
        [f"{column}[{number}]" for number in range(matrix.shape[1])],
        (found and found.vectors.shape[1]) or matrix.shape[1],
        {role: names for role, names in roles.items() if names},
        f"the texts in column {column!r}, {_in_words(coding)}",
        notes,
        ("icu4py", "stopwordsiso", *(("fastembed", "onnxruntime", "tokenizers") if found else ())),
    ), found


def _fit(coding: Texts, texts: list[str], embedder: Embedder) -> tuple[Texts, np.ndarray, Vectors | None]:
    found = None if coding.model == TFIDF else embedder.embed(texts, coding.model)
    embedded, pieces = found.vectors if found else np.empty((len(texts), 0), np.float32), Pieces.fit(texts)
    used = {"model_digest": found.model_digest, "revision": found.revision} if found and embedded.size else {}
    coding = coding.model_copy(update={"pieces": pieces, **used})
    return coding, coding.with_pieces(texts, embedded), found


def _fit_as_in_format_2(
    coding: Texts, texts: list[str], embedder: Embedder
) -> tuple[Texts, np.ndarray, Vectors | None]:
    if coding.model != TFIDF:
        found = embedder.embed_starts(texts, coding.model)
        return coding.model_copy(update={"model_digest": found.model_digest}), found.vectors, found
    try:
        words, loadings = fit_topics(texts)
    except ValueError:
        raise InputError(f"The texts in {coding.column!r} share too few words for TF-IDF.") from None
    return coding.model_copy(update={"words": words, "loadings": loadings}), topic_vectors(texts, words, loadings), None


def _in_words(coding: Texts) -> str:
    revision = f" (revision {coding.revision:.7})" if coding.revision else ""
    forms = [f"embedded by {coding.model}{revision}"] if coding.model_digest else []
    if coding.pieces:
        forms.append(f"as {COMPONENTS} components of the TF-IDF of {len(coding.pieces.pieces):,} pieces of words")
    return ", and ".join(forms) or f"as components of the TF-IDF of {len(coding.words):,} words"


def _model_notes(model: str, found: Vectors) -> list[str]:
    if not found.vectors.size:
        return [
            f"The model {model} can read only {found.readable:.0%} of the words, and is not used. "
            "data.text_model can name one that is made for their language."
        ]
    notes = {
        "The model is made for English. data.text_model can name one for another language.": model == Data().text_model,
        f"The model read {counted(found.long_texts, 'long text')} in passages, and took their mean.": found.long_texts,
        f"Of {counted(found.cut_texts, 'text')} it read only the first {MOST_PASSAGES} passages. "
        "The pieces of words come from the whole text.": found.cut_texts,
    }
    return [note for note, applies in notes.items() if applies]
