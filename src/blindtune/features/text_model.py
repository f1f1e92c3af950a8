"""A pretrained sentence model, run on the CPU as its makers run it. No text leaves the machine."""

import hashlib
import json
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from blindtune.errors import InputError, listing
from blindtune.features.words import words_in

TFIDF = "tfidf"
WITHOUT_MODEL = f'data.text_model = "{TFIDF}" needs no model'
WEIGHTS = "onnx/model.onnx"
NEEDED_FILES = (WEIGHTS, "config.json", "tokenizer.json", "tokenizer_config.json")
OPTIONAL_FILES = (
    f"{WEIGHTS}?data", "special_tokens_map.json", "modules.json", "sentence_bert_config.json", "*Pooling/config.json",
)  # fmt: skip
POOLINGS = {"cls": "CLS", "mean": "MEAN", "mean_sqrt_len_tokens": "MEAN", "lasttoken": "LAST_TOKEN"}
"""From sentence-transformers' names to fastembed's. The two means differ only in a vector's length."""
BATCH = 250
PROBED_TEXTS, PROBED_CHARACTERS = 500, 500
HIEROGLYPH = "\U00013000"
"""In no model's vocabulary, so it shows which token stands for the unknown."""


def fetch_model(name: str, revision: str | None, say: Callable[[str], None]) -> "TextModel":
    """`name` is a folder, or a name on the Hugging Face Hub. The Hub is asked only if the model is not in its cache."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

    disable_progress_bars()
    is_folder, files = Path(name).is_dir(), [*NEEDED_FILES, *OPTIONAL_FILES]
    for cached in (True,) if is_folder else (True, False):
        if not cached:
            say(f"Downloading the model {name} from Hugging Face, once. No text leaves this machine.")
        try:
            folder = Path(
                name
                if is_folder
                else snapshot_download(name, revision=revision, allow_patterns=files, local_files_only=cached)
            )
        except Exception as error:  # noqa: BLE001  (the hub passes on those of its HTTP client)
            problem = type(error).__name__
            continue
        if not (lacking := [file for file in NEEDED_FILES if not (folder / file).exists()]):
            return TextModel(name, folder, None if is_folder else folder.name)
        problem = f"it lacks {listing(lacking)}"
    raise InputError(
        f"data.text_model: cannot get {name} ({problem}). Check the name and the network, or name a folder that "
        f"holds the model. Or {WITHOUT_MODEL}."
    )


class TextModel:
    def __init__(self, name: str, folder: Path, revision: str | None) -> None:
        self.name, self.folder, self.revision = name, folder, revision

    @cached_property
    def pooling(self) -> str:
        """How the tokens' vectors become one. Since sentence-transformers 5.4 it is named; before, each had a flag."""
        modules = {module["type"].rpartition(".")[2]: module["path"] for module in self._config("modules.json")}
        config = self._config(f"{modules.get('Pooling', '1_Pooling')}/config.json")
        flagged = [key.removeprefix("pooling_mode_") for key, is_on in config.items() if is_on is True]
        short = {"cls_token": "cls", "mean_tokens": "mean"}
        modes = config.get("pooling_mode") or [short.get(mode, mode) for mode in flagged if mode != "include_prompt"]
        mode = modes if isinstance(modes, str) else " and ".join(modes) or "mean"
        unsupported = [f"a {kind} layer" for kind in modules if kind not in ("Transformer", "Pooling", "Normalize")]
        if unsupported := unsupported + [f"{mode} pooling"] * (mode not in POOLINGS):
            raise InputError(
                f"data.text_model: {self.name} has {listing(unsupported)}, which blindtune cannot run. "
                "Name another, or embed the texts yourself and give the vectors as a column."
            )
        return POOLINGS[mode]

    @cached_property
    def most_tokens(self) -> int:
        """Since sentence-transformers 5.4 the tokenizer holds the model's length; before, a file of its own did."""
        limit = self._tokenizer.truncation["max_length"]
        return min(limit, self._config("sentence_bert_config.json").get("max_seq_length") or limit)

    @property
    def pooling_in_format_2(self) -> str:
        """Studies of that format knew only this flag, and their new texts must be embedded as their own were."""
        return "CLS" if self._config("1_Pooling/config.json").get("pooling_mode_cls_token") else "MEAN"

    def digest(self) -> str:
        """Of all that shapes the vectors."""
        files = [*sorted(self.folder.glob(f"{WEIGHTS}*")), self.folder / "tokenizer.json"]
        parts = [*map(file_digest, files), self.pooling, self.most_tokens]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    def readable_share(self, texts: list[str]) -> float:
        """The share of the words that it reads whole or in a few parts, rather than letter by letter or not at all."""
        probed = texts[:: 1 + len(texts) // PROBED_TEXTS]
        words = [word for text in probed for word in words_in(text[:PROBED_CHARACTERS]) if word[0].isalpha()]
        unknown = {*self._tokens(HIEROGLYPH)[-1:]}
        tokens = zip(words, map(self._tokens, words), strict=True)
        return float(
            np.mean([len(ids) <= max(2, len(word) / 2) and not unknown & {*ids} for word, ids in tokens] or [False])
        )

    def passages(self, text: str) -> Iterator[str]:
        """The text, halved until each part is short enough. The cuts are at spaces, where it has any."""
        # The tokenizer stops counting at its limit, so a text that reaches it may be longer.
        if len(text) < 2 or len(self._tokenizer.encode(text).ids) < self.most_tokens:
            yield text
            return
        space = text.rfind(" ", len(text) // 4 + 1, len(text) // 2 + 1)
        middle = space if space > 0 else len(text) // 2
        yield from self.passages(text[:middle])
        yield from self.passages(text[middle:])

    def embed(self, texts: list[list[str]], pooling: str) -> Iterator[np.ndarray]:
        """For each text, given as its passages, their mean vector at length 1; a batch at a time.

        Each batch has one thread, so the number of cores changes no digit.
        """
        from joblib import cpu_count

        model = self._load(pooling)

        def embed_batch(batch: list[list[str]]) -> np.ndarray:
            vectors = np.array(list(model.embed([part for text in batch for part in text], batch_size=32)), np.float32)
            counts = np.array(list(map(len, batch)))
            sums = np.add.reduceat(vectors, np.cumsum(counts) - counts)
            sums[counts > 1] /= np.linalg.norm(sums[counts > 1], axis=1, keepdims=True)
            return sums

        pool = ThreadPoolExecutor(cpu_count())
        try:
            yield from pool.map(embed_batch, [texts[start : start + BATCH] for start in range(0, len(texts), BATCH)])
        finally:
            pool.shutdown(cancel_futures=True)

    def _tokens(self, word: str) -> list[int]:
        return list(self._tokenizer.encode(word, add_special_tokens=False).ids)

    def _load(self, pooling: str) -> Any:
        from fastembed import TextEmbedding
        from fastembed.common.model_description import ModelSource, PoolingType

        config, folder = self._config("config.json"), str(self.folder)
        # fastembed keeps a model's pooling under its name for as long as the process lives.
        name = f"local/{hashlib.sha256(f'{pooling} {folder}'.encode()).hexdigest()}"
        if all(listed["model"] != name for listed in TextEmbedding.list_supported_models()):
            width = config.get("hidden_size") or config["dim"]
            TextEmbedding.add_custom_model(name, PoolingType(pooling), True, ModelSource(hf=name), width, WEIGHTS)
        return TextEmbedding(name, folder, threads=1, cuda=False, specific_model_path=folder)

    @cached_property
    def _tokenizer(self) -> Any:
        from fastembed.common.preprocessor_utils import load_tokenizer

        return load_tokenizer(self.folder)[0]

    def _config(self, file: str) -> Any:
        path = self.folder / file
        return json.loads(path.read_bytes()) if path.exists() else {}


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
