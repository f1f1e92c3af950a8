"""Raw text as vectors, from a small pretrained model on the CPU or from TF-IDF. No text leaves the machine."""

import hashlib
import json
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import numpy as np

from blindtune.errors import InputError, counted
from blindtune.features.cells import as_words
from blindtune.features.coding import Encoded
from blindtune.limits import MIN_ROWS
from blindtune.model import Value
from blindtune.tables.reader import TEXT
from blindtune.tables.table import Table

TFIDF = "tfidf"
MODEL_FILE = "onnx/model.onnx"
MODEL_FILES = (MODEL_FILE, "config.json", "tokenizer*.json", "special_tokens_map.json", "1_Pooling/config.json")
BATCH = 250
TOPICS = 100
WITHOUT_MODEL = f'data.text_model = "{TFIDF}" needs no model'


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


def model_folder(model: str, download: bool = True) -> Path:
    """`model` is a folder, or a name on the Hugging Face Hub."""
    from huggingface_hub import snapshot_download

    if Path(model).is_dir():
        return Path(model)
    return Path(snapshot_download(model, allow_patterns=list(MODEL_FILES), local_files_only=not download))


def embedded(texts: list[str], folder: Path) -> Iterator[np.ndarray]:
    """Vectors of length 1, a batch at a time. Each batch has one thread, so the cores change no digit."""
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType
    from joblib import cpu_count

    name, pooling = f"local/{hashlib.sha256(bytes(folder)).hexdigest()}", folder / "1_Pooling/config.json"
    if all(own["model"] != name for own in TextEmbedding.list_supported_models()):
        by_first = pooling.exists() and json.loads(pooling.read_text()).get("pooling_mode_cls_token")
        way = PoolingType.CLS if by_first else PoolingType.MEAN
        TextEmbedding.add_custom_model(name, way, True, ModelSource(hf=name), model_width(folder), MODEL_FILE)
    model = TextEmbedding(name, str(folder), threads=1, cuda=False, specific_model_path=str(folder))
    pool = ThreadPoolExecutor(cpu_count())
    try:
        batches = [texts[start : start + BATCH] for start in range(0, len(texts), BATCH)]
        yield from pool.map(lambda batch: np.array(list(model.embed(batch, batch_size=32)), np.float32), batches)
    finally:
        pool.shutdown(cancel_futures=True)


def model_width(folder: Path) -> int:
    config = json.loads((folder / "config.json").read_text())
    return config.get("hidden_size") or config["dim"]


def word_counter(words: list[str] | None = None) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer

    return CountVectorizer(strip_accents="unicode", min_df=2, max_features=20_000, vocabulary=words)


def fit_topics(texts: list[str]) -> tuple[list[str], np.ndarray]:
    """Latent semantic analysis: the words, and what each adds to a text's vector."""
    from sklearn.decomposition import TruncatedSVD
    from sklearn.feature_extraction.text import TfidfTransformer

    counter, weighting = word_counter(), TfidfTransformer()
    weighted = weighting.fit_transform(counter.fit_transform(texts).log1p())
    topics = TruncatedSVD(min(TOPICS, min(weighted.shape) - 1), n_iter=7, random_state=0).fit(weighted)
    return counter.get_feature_names_out().tolist(), (topics.components_ * weighting.idf_).T.astype(np.float32)


def topic_vectors(texts: list[str], words: list[str], loadings: np.ndarray) -> np.ndarray:
    """NaN for a text that has none of the words."""
    vectors = word_counter(words).transform(texts).log1p() @ loadings
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, np.nan)


class Vectors(Value):
    """What a study stores, so that it resumes without the model."""

    key: str
    """A digest of the texts and the model's name."""
    model_digest: str
    vectors: np.ndarray


@dataclass(frozen=True)
class Embedder:
    say: Callable[[str], None] = lambda message: None
    stored: Vectors | None = None
    dry: bool = False
    """Whether random vectors will do, as in a dry run."""

    def embed(self, texts: list[str], model: str) -> Vectors:
        key = hashlib.sha256(json.dumps([model, texts]).encode()).hexdigest()
        if not find_spec("fastembed"):
            raise InputError(f"Embedding texts needs an extra: pip install '.[text]'. Or {WITHOUT_MODEL}.")
        if self.stored and self.stored.key == key:
            return self.stored
        if self.dry:
            return Vectors(key="", model_digest="", vectors=np.random.default_rng(0).normal(size=(len(texts), 8)))
        folder = self._fetch(model)
        self.say(f"Embedding {len(texts):,} distinct texts with {model}.")
        try:
            vectors = np.concatenate(list(self._announced(embedded(texts, folder), len(texts))))
        except MemoryError:
            raise
        except Exception as error:  # noqa: BLE001  (ONNX Runtime's errors have no common class)
            raise InputError(f"data.text_model: {model} cannot embed texts: {error!s:.200}. Name another.") from None
        with (folder / MODEL_FILE).open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        return Vectors(key=key, model_digest=digest, vectors=vectors)

    def _announced(self, batches: Iterator[np.ndarray], total: int) -> Iterator[np.ndarray]:
        for done, batch in enumerate(batches, 1):
            yield batch
            if done % max(4, total // BATCH // 10) == 0:
                self.say(f"Embedded {min(done * BATCH, total):,} of {total:,} texts.")

    def _fetch(self, model: str) -> Path:
        from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

        disable_progress_bars()
        for download in (False, True):
            if download:
                self.say(f"Downloading the model {model} from Hugging Face, once. No text leaves this machine.")
            try:
                folder = model_folder(model, download)
            except Exception as error:  # noqa: BLE001  (the hub passes on those of its HTTP client)
                problem = type(error).__name__
                continue
            if all((folder / name).exists() for name in (MODEL_FILE, "config.json", "tokenizer.json")):
                return folder
            problem = f"it lacks {MODEL_FILE}, config.json or tokenizer.json"
        raise InputError(
            f"data.text_model: cannot get {model} ({problem}). Check the name and the network, or name a folder that "
            f"holds the model. Or {WITHOUT_MODEL}."
        )


class Texts(Value):
    family: Literal["texts"] = "texts"
    column: str
    model: str
    model_digest: str = ""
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
        if not (own := distinct_texts(texts)):
            raise InputError(f"{table.source}: column {self.column!r} holds no text.")
        if self.loadings is not None:
            return spread_over(texts, topic_vectors(own, self.words, self.loadings))
        found = Embedder().embed(own, self.model)
        if found.model_digest != self.model_digest:
            raise InputError(f"The model {self.model} is no longer the one that embedded the study's texts.")
        return spread_over(texts, found.vectors)


def encode_texts(table: Table, column: str, model: str, embedder: Embedder) -> tuple[Encoded[Texts], Vectors | None]:
    coding, found = Texts(column=column, model=model), None
    texts = coding.read(table)
    if len(own := distinct_texts(texts)) < MIN_ROWS:
        raise InputError(f"{table.source}: {len(own)} distinct texts in {column!r}; at least {MIN_ROWS} are needed.")
    if model == TFIDF:
        try:
            words, loadings = fit_topics(own)
        except ValueError:
            raise InputError(f"{table.source}: the texts in {column!r} share too few words for TF-IDF.") from None
        coding = coding.model_copy(update={"words": words, "loadings": loadings})
        matrix, how = coding.encode(table), f"as {loadings.shape[1]} components of the TF-IDF of {len(words):,} words"
    else:
        found = embedder.embed(own, model)
        coding = coding.model_copy(update={"model_digest": found.model_digest})
        matrix, how = spread_over(texts, found.vectors), f"embedded by {model}"
    lost = np.isnan(matrix[:, 0]).sum()
    roles = {"text": [column], "left out (beside the text)": [name for name in table.columns if name != column]}
    return Encoded(
        coding,
        matrix,
        "directions",
        [f"{column}[{number}]" for number in range(matrix.shape[1])],
        matrix.shape[1],
        {role: names for role, names in roles.items() if names},
        f"the texts in column {column!r}, {how}",
        [f"Left out {counted(lost, 'row')} with no text, or no word that another has."] * bool(lost),
        () if found is None else ("fastembed", "onnxruntime", "tokenizers"),
    ), found
