"""Texts: the model, the pieces of words, and the check on shuffled words."""

import json
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import cli
from hypothesis import given, settings
from hypothesis import strategies as st
from languages import LANGUAGES, phrases, sentences, topic_words
from sklearn.metrics import adjusted_rand_score
from test_features import features, said
from test_inputs import finds

import blindtune
from blindtune.errors import InputError
from blindtune.features import text_vectors
from blindtune.features.describing import describe
from blindtune.features.encoder import Encoder
from blindtune.features.spec import Data
from blindtune.features.text_model import fetch_model
from blindtune.features.text_pieces import Pieces
from blindtune.features.text_vectors import Embedder
from blindtune.models.neighbors import nearest_others
from blindtune.models.preprocess import fit_preparation, prepared
from blindtune.modes.cluster.validation.separation import neighbouring_pairs
from blindtune.modes.cluster.validation.shuffled_words import are_like_shuffled
from blindtune.store.packing import pack, unpack

SUBJECTS = [
    ["my card was declined", "the card payment failed", "card charged twice", "refund my card payment"],
    ["will it rain", "is rain or snow forecast", "the weather forecast", "how cold is the weather"],
    ["book a flight", "cancel my flight to Rome", "a flight ticket to Oslo", "cheap flight ticket"],
]
TEXTS = [f"{SUBJECTS[n % 3][n // 3 % 4]} {['today', 'please', 'again', 'now', 'soon'][n // 12]}" for n in range(60)]
TOPICS = np.arange(60) % 3


@pytest.fixture(params=["tfidf", Data().text_model])
def model(request):
    if request.param != "tfidf":
        try:
            Embedder().embed(["a text"], request.param)
        except InputError as error:
            pytest.skip(str(error))
    return request.param


def test_texts_are_grouped_named_and_encoded_again(tmp_path, model):
    frame = pd.DataFrame({"priority": np.arange(61) % 2, "body": [*TEXTS, None]})
    found = features(frame, text="body", text_model=model)
    assert found.origin[-1] == -1 and finds(replace(found, origin=found.origin[:60]), TOPICS) > 0.6
    groups = describe(found, TOPICS)
    assert [group.markers[0].feature for group in groups[::2]] == ["card", "flight"]
    assert len(groups[1].examples) == 3 and {*groups[1].examples} <= {*TEXTS[1::3]}
    encoder = unpack(pack(found.encoder), Encoder)
    assert encoder.encode(encoder.open(TEXTS[:5])) == pytest.approx(found.matrix[:5], abs=1e-5)
    frame[::-1].to_csv(tmp_path / "t.csv", index=False)
    again = found.encoder.encode(found.encoder.open(tmp_path / "t.csv"))
    assert again[:0:-1].tolist() == found.matrix.tolist()


def shuffled_words(texts, seed):
    words = np.random.default_rng(seed).permutation(" ".join(texts).split())
    return [" ".join(own) for own in np.array_split(words, len(texts))]


@pytest.fixture
def queries(shared):
    return pd.read_csv(shared / "tables/mixed/texts_intents.csv")["text"].tolist()


def test_real_texts_are_told_from_their_shuffles(queries):
    for seed, count in enumerate([60, 400, 2_000]):
        assert not are_like_shuffled(queries[:count], seed)
        assert are_like_shuffled(shuffled_words(queries[:count], seed), seed)
    assert not are_like_shuffled([f"{kind}{a} {kind}{b}" for kind in "xyz" for a in range(9) for b in range(9)], 0)


def test_the_gaps_that_single_words_make_are_no_groups(study):
    rng = np.random.default_rng(0)
    common = [" ".join(f"w{n}" for n in rng.choice(60, 4)) for _ in range(300)]
    texts = [text + f" {rng.choice(['pasta', 'tyre', 'visa'])}" for text in common]
    done = study(shuffled_words(texts, 0), {"data.text_model": "tfidf"})
    assert done.summary["verdict"] != "groups" and done.summary["p_value"] == 1
    assert (done.groups()["p_value"] == 1).all() and "shuffled words" in (done.path / "report.md").read_text()


def test_a_study_of_texts_resumes_without_the_model(study, model, monkeypatch):
    done = study(TEXTS, {"data.text_model": model}, mode="embedding", n_trials=1)
    monkeypatch.delattr(text_vectors, "fetch_model")
    assert blindtune.resume(done.path, n_trials=2).summary["n_trials"] == 2


def test_a_dry_run_embeds_nothing_and_shows_each_column(tmp_path):
    pd.DataFrame({"body": TEXTS, "priority": 1}).to_csv(tmp_path / "t.csv", index=False)
    shown = cli("run", "t.csv", "--text", "body", "--set", "data.text_model=no/model", "--dry-run", cwd=tmp_path).stdout
    assert "text: body" in shown and "left out (beside the text): priority" in shown


def test_a_missing_model_or_extra_names_the_remedy(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"cannot get .* \"tfidf\""):
        features(TEXTS, text="text", text_model=str(tmp_path))
    monkeypatch.setattr(text_vectors, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install '\.\[text\]'"):
        features(TEXTS, text="text")


@pytest.fixture
def folder(tmp_path):
    """The default model as a folder whose small files may be changed."""
    try:
        source = fetch_model(Data().text_model, None, print).folder
    except InputError as error:
        pytest.skip(str(error))
    for name in ("config.json", "tokenizer.json", "tokenizer_config.json"):
        (tmp_path / name).write_bytes((source / name).read_bytes())
    (tmp_path / "onnx").symlink_to(source / "onnx")
    (tmp_path / "1_Pooling").mkdir()
    return tmp_path


def token_vectors(folder, text):
    """Straight from the network, without fastembed's pooling."""
    import fastembed  # noqa: F401  (it turns off ONNX Runtime's telemetry)
    import onnxruntime

    vocabulary = json.loads((folder / "tokenizer.json").read_bytes())["model"]["vocab"]
    ids = np.array([[vocabulary[word] for word in ["[CLS]", *text.split(), "[SEP]"]]])
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    return onnxruntime.InferenceSession(folder / "onnx/model.onnx").run(None, inputs)[0][0]


def unit(vector):
    return vector / np.linalg.norm(vector)


def test_a_model_is_pooled_in_its_own_way_and_its_digest_tells(folder):
    tokens, digests = token_vectors(folder, "will it rain"), []
    for config, expected in [
        ({"pooling_mode": "mean", "include_prompt": True}, tokens.mean(axis=0)),
        ({"pooling_mode": "cls", "include_prompt": True}, tokens[0]),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False, "include_prompt": True}, tokens[0]),
        ({"pooling_mode": ["lasttoken"]}, tokens[-1]),
    ]:
        (folder / "1_Pooling/config.json").write_text(json.dumps(config))
        found = Embedder().embed(["will it rain"], str(folder))
        assert found.vectors[0] == pytest.approx(unit(expected), abs=1e-5)
        digests.append(found.model_digest)
    assert len({*digests}) == 3 and digests[1] == digests[2]
    with pytest.raises(InputError, match="no longer the one"):
        Embedder().embed_again(["snow"], str(folder), None, digests[0])


@pytest.mark.parametrize(
    ("file", "config", "message"),
    [
        ("1_Pooling/config.json", {"pooling_mode": "max"}, "max pooling"),
        ("1_Pooling/config.json", {"pooling_mode": ["cls", "mean"]}, "cls and mean pooling"),
        ("modules.json", [{"type": "sentence_transformers.models.Dense", "path": "2_Dense"}], "a Dense layer"),
    ],
)
def test_a_model_that_we_cannot_run_as_it_was_made_is_refused(folder, file, config, message):
    (folder / file).write_text(json.dumps(config))
    with pytest.raises(InputError, match=message):
        features(TEXTS, text="text", text_model=str(folder))


@pytest.mark.parametrize("file", ["sentence_bert_config.json", "tokenizer_config.json"])
def test_a_long_text_is_read_whole_in_passages_of_the_models_length(folder, file):
    digest = fetch_model(str(folder), None, print).digest()
    config = json.loads((folder / "tokenizer_config.json").read_text()) | {"model_max_length": 8}
    (folder / file).write_text(json.dumps(config if file.startswith("tokenizer") else {"max_seq_length": 8}))
    halves = ["book my trip home", "rain or cold snow"]
    found = Embedder().embed([" ".join(halves)], str(folder))
    expected = sum(unit(token_vectors(folder, half).mean(axis=0)) for half in halves)
    assert found.vectors[0] == pytest.approx(unit(expected), abs=1e-5) and found.model_digest != digest
    notes = said(features([*TEXTS[:30], "rain and snow " * 100], text="text", text_model=str(folder)))
    assert "Of 1 text it read only the first 16 passages" in notes


def test_a_study_records_the_models_revision_and_each_part_is_a_preparation(folder):
    found = features(TEXTS, text="text")
    revision = found.encoder.coding.revision
    assert len(revision) == 40 and revision[:7] in said(found) and "made for English" in said(found)
    for name, columns in {"none+model": slice(384), "none+pieces": slice(384, None), "none": slice(None)}.items():
        points = prepared(fit_preparation(name, found.matrix, found.n_measures), found.matrix)
        assert np.array_equal(points, found.matrix[:, columns])


def test_texts_that_the_model_cannot_tell_apart_are_no_repeats(folder):
    alike = [f"my card was declined {sign}" for sign in "猫狗鸟鱼"]
    found = features([*TEXTS, *alike, TEXTS[0]], text="text")
    assert found.origin.tolist() == [*range(64), 0]
    assert np.ptp(found.matrix[60:, : found.n_measures], axis=0).max() < 1e-6


@settings(max_examples=25)
@given(st.lists(st.text(min_size=1, max_size=12), min_size=2, max_size=12, unique=True))
def test_any_distinct_texts_get_distinct_vectors_of_length_one_whatever_their_company(texts):
    pieces = Pieces.fit(texts)
    vectors = pieces.vectors(texts)[0]
    assert len(np.unique(vectors, axis=0)) == len(texts) and np.linalg.norm(vectors, axis=1) == pytest.approx(1)
    assert pieces.vectors(texts[-1:])[0] == pytest.approx(vectors[-1:], abs=1e-6)


@pytest.mark.parametrize("language", LANGUAGES)
def test_words_drawn_at_random_are_told_from_topics_in_any_script(language):
    for length in (2, 4):
        assert are_like_shuffled(phrases(language, length, topics=False), 0)
        assert not are_like_shuffled(phrases(language, length), 0)


def test_a_pattern_a_compound_or_a_change_of_case_is_no_topic():
    pairs = np.random.default_rng(0).integers(15, size=(200, 2))
    plain = [f"colour{first} thing{second}" for first, second in pairs]
    assert are_like_shuffled(plain, 0)
    assert are_like_shuffled([*plain, *(f"{text.title()}!" for text in plain)], 0)
    assert are_like_shuffled([f"new{first} york{first} thing{second}" for first, second in pairs], 0)


def test_words_that_do_not_recur_cannot_make_false_groups():
    assert not are_like_shuffled([f"word{number}" for number in range(100)], 0)


@pytest.fixture
def default_study(inline, no_figures, tmp_path):
    return lambda texts, **data: blindtune.run(
        texts, tmp_path / "out", settings={"cluster.refits": 2} | {f"data.{key}": value for key, value in data.items()}
    )


STOCK_ANSWERS = {
    "Chinese": ["无", "没有意见"],
    "Thai": [],
    "Hindi": [],
    "German": ["Kein Kommentar", "kein Kommentar!"],
}


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.slow
def test_three_topics_give_three_groups_in_any_language_and_stock_answers_a_fourth(language, folder, default_study):
    (texts, topics), stock = sentences(language, 240), STOCK_ANSWERS[language] * 20
    done = default_study(texts + stock)
    found = done.labels()["cluster"].to_numpy(int)
    assert done.summary["verdict"] == "groups" and adjusted_rand_score([*topics, *[3] * len(stock)], found) == 1
    groups = done.groups().query(f"level == {done.summary['level']}").set_index("group")
    for topic, words in enumerate(topic_words(language)):
        assert groups["name"][found[topic]].split(", ")[0] in " ".join(words).lower()
    new, new_topics = sentences(language, 90, seed=1)
    placed = done.apply(new + stock)["cluster"].to_numpy(int)
    assert np.mean(placed[:90] == found[new_topics]) > 0.9 and placed[90:].tolist() == found[240:].tolist()


def test_two_words_drawn_at_random_give_no_proven_groups(default_study):
    done = default_study(phrases("German", 2, topics=False), text_model="tfidf")
    assert done.summary["verdict"] == "unclear" and (done.groups()["p_value"] == 1).all()


def test_a_tiny_group_between_two_others_does_not_keep_them_from_being_compared():
    labels = np.repeat([0, 1, 2], [40, 40, 2])
    points = np.random.default_rng(0).normal(size=(82, 2)) + np.array([-20, 20, 0])[labels, None]
    assert (0, 1) in [pair[:2] for pair in neighbouring_pairs(points, labels, nearest_others(points, 10)[0])]


def test_a_stored_study_keeps_its_features_of_whole_words(tmp_path):
    with tarfile.open(Path(__file__).parent / "studies/format2.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    stored = blindtune.resume(tmp_path / "texts")
    stored.export(tmp_path / "all.csv")
    expected = pd.read_csv(tmp_path / "expected/placed_texts.csv")["cluster"]
    assert stored.apply(tmp_path / "new_texts.csv")["cluster"].to_pylist() == expected.tolist()
