"""What `tfidf` meant in studies of format 2: latent semantic analysis of whole words. Those studies go on with it."""

from typing import Any

import numpy as np

TOPICS = 100


def fit_topics(texts: list[str]) -> tuple[list[str], np.ndarray]:
    """The words, and what each adds to a text's vector."""
    from sklearn.decomposition import TruncatedSVD
    from sklearn.feature_extraction.text import TfidfTransformer

    counter, weighting = _word_counter(), TfidfTransformer()
    weighted = weighting.fit_transform(counter.fit_transform(texts).log1p())
    topics = TruncatedSVD(min(TOPICS, min(weighted.shape) - 1), n_iter=7, random_state=0).fit(weighted)
    return counter.get_feature_names_out().tolist(), (topics.components_ * weighting.idf_).T.astype(np.float32)


def topic_vectors(texts: list[str], words: list[str], loadings: np.ndarray) -> np.ndarray:
    """NaN for a text that has none of the words."""
    vectors = _word_counter(words).transform(texts).log1p() @ loadings
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, np.nan)


def _word_counter(words: list[str] | None = None) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer

    return CountVectorizer(strip_accents="unicode", min_df=2, max_features=20_000, vocabulary=words)
