"""Embedding a study's texts once: what is stored of it, and what the user is told meanwhile."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import islice

import numpy as np

from blindtune.errors import InputError
from blindtune.features.text_model import BATCH, WEIGHTS, WITHOUT_MODEL, TextModel, fetch_model, file_digest
from blindtune.model import Value

READABLE = 0.5
"""The share of the words that a model must be able to read. Below it, its vectors tell the script and little else."""
MOST_PASSAGES = 16
"""Of one text. It bounds the cost of whole books."""


class Vectors(Value):
    """What a study stores, so that it resumes without the model."""

    key: str
    """A digest of the texts and the model's name."""
    model_digest: str
    vectors: np.ndarray
    """Without columns if the model cannot read the texts."""
    revision: str | None = None
    readable: float | None = None
    """The share of the words that the model can read."""
    long_texts: int = 0
    """Those that were embedded in several passages."""
    cut_texts: int = 0


@dataclass(frozen=True)
class Embedder:
    say: Callable[[str], None] = lambda message: None
    stored: Vectors | None = None
    dry: bool = False
    """Whether random vectors will do, as in a dry run."""
    continues_format_2: bool = False
    """Whether the study began in that format, and so must keep the features that it had."""

    def embed(self, texts: list[str], name: str) -> Vectors:
        """A study's own texts."""
        if stored := self._recall(texts, name):
            return stored
        if self.dry:
            _require_extra()
            return Vectors(key="", model_digest="none", vectors=np.random.default_rng(0).normal(size=(len(texts), 8)))
        with self._model(name, None) as model:
            digest, readable = model.digest(), model.readable_share(texts)
            passages = [list(islice(model.passages(text), MOST_PASSAGES + 1)) for text in texts if readable >= READABLE]
            nothing = np.empty((len(texts), 0), np.float32)
            return Vectors(
                key=_key(texts, name),
                model_digest=digest,
                vectors=self._run(model, passages, model.pooling) if passages else nothing,
                revision=model.revision,
                readable=readable,
                long_texts=sum(len(parts) > 1 for parts in passages),
                cut_texts=sum(len(parts) > MOST_PASSAGES for parts in passages),
            )

    def embed_again(self, texts: list[str], name: str, revision: str | None, digest: str) -> np.ndarray:
        """Any texts, by the model that embedded the study's."""
        with self._model(name, revision) as model:
            _require_same(name, model.digest(), digest)
            passages = [list(islice(model.passages(text), MOST_PASSAGES)) for text in texts]
            return self._run(model, passages, model.pooling)

    def embed_starts(self, texts: list[str], name: str, expected_digest: str | None = None) -> Vectors:
        """As studies of format 2 did: only the start of a long text, and with a digest of the weights alone."""
        if stored := self._recall(texts, name):
            return stored
        with self._model(name, None) as model:
            digest = file_digest(model.folder / WEIGHTS)
            _require_same(name, digest, expected_digest or digest)
            vectors = self._run(model, [[text] for text in texts], model.pooling_in_format_2)
        return Vectors(key=_key(texts, name), model_digest=digest, vectors=vectors)

    def _recall(self, texts: list[str], name: str) -> Vectors | None:
        return self.stored if self.stored and self.stored.key == _key(texts, name) else None

    @contextmanager
    def _model(self, name: str, revision: str | None) -> Iterator[TextModel]:
        _require_extra()
        try:
            yield fetch_model(name, revision, self.say)
        except (MemoryError, InputError):
            raise
        except Exception as error:  # noqa: BLE001  (ONNX Runtime's errors have no common class)
            raise InputError(f"data.text_model: {name} cannot embed texts: {error!s:.200}. Name another.") from None

    def _run(self, model: TextModel, passages: list[list[str]], pooling: str) -> np.ndarray:
        total, batches = len(passages), []
        self.say(f"Embedding {total:,} distinct texts with {model.name}.")
        for done, batch in enumerate(model.embed([parts[:MOST_PASSAGES] for parts in passages], pooling), 1):
            batches.append(batch)
            if done % max(4, total // BATCH // 10) == 0:
                self.say(f"Embedded {min(done * BATCH, total):,} of {total:,} texts.")
        return np.concatenate(batches)


def _key(texts: list[str], name: str) -> str:
    return hashlib.sha256(json.dumps([name, texts]).encode()).hexdigest()


def _require_extra() -> None:
    if not find_spec("fastembed"):
        raise InputError(f"Embedding texts needs an extra: pip install '.[text]'. Or {WITHOUT_MODEL}.")


def _require_same(name: str, digest: str, expected: str) -> None:
    if digest != expected:
        raise InputError(
            f"The model {name} is no longer the one that embedded the study's texts: its weights, tokenizer, pooling "
            "or length have changed. Restore it, or run the study anew."
        )
