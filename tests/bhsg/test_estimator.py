import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from tfmodels import BHSG, load
from tfmodels.errors import TfmodelsError, TfmodelsWarning
from tfmodels.exports.loading import read_metadata
from tfmodels.retrieval.removals import compare_rows


@pytest.fixture(scope="module")
def few(sample):
    """Fifty texts of three classes, and the rest of those classes."""
    classes = sorted(set(sample[1]))[:3]
    table = pd.DataFrame({"text": sample[0], "label": sample[1]}).sample(frac=1, random_state=0)
    table = table[table.label.isin(classes)]
    return table[:50], table[50:]


@pytest.fixture(scope="module")
def pipeline(few):
    extras = {"bhsg__dates": pd.date_range("2024-01-01", periods=50), "bhsg__cells": few[0][["label"]]}
    return make_pipeline(BHSG(), LogisticRegression(C=10)).fit(few[0].text, few[0].label, **extras)


def test_fifty_texts_give_useful_embeddings(few, pipeline):
    assert pipeline.score(few[1].text, few[1].label) > 0.55
    assert pipeline[0].transform(few[1].text[:3]).shape == (3, 400) == (3, len(pipeline[0].get_feature_names_out()))


def test_exports_pickles_and_refits_answer_alike(few, pipeline, tmp_path, no_export_check):
    embedder, texts = pipeline[0], few[1].text
    loaded = load(embedder.export(tmp_path))
    refitted = clone(loaded).fit(few[0].text, ids=few[0].index)
    for other in (loaded, pickle.loads(pickle.dumps(embedder)), refitted):
        np.testing.assert_array_equal(other.transform(texts), embedder.transform(texts))
    assert refitted.search(few[0].text[:1])["ids"][0, 0] == str(few[0].index[0])


def test_search_returns_positions_and_pads_past_the_corpus(few, pipeline):
    found = pipeline[0].search(few[0].text[3:5], top=60)
    assert found["ids"][:, 0].tolist() == ["3", "4"]
    assert (found["ids"] != "").sum(1).tolist() == [50, 50]
    with pytest.raises(TfmodelsError, match="top must be"):
        pipeline[0].search(["card"], top=101)
    with pytest.warns(TfmodelsWarning, match="1 of 1 texts were cut"):
        pipeline[0].transform(["card " * 20_000])


def test_python_filters_by_cells_and_dates_and_finds_duplicates(few, pipeline):
    embedder, (text, label) = copy.deepcopy(pipeline[0]), few[0].iloc[3]
    found = embedder.search([text], where=[f"label={label}", "date<2024-01-20"], top=50)
    assert set(found["ids"][0]) - {""} == set(map(str, np.flatnonzero(few[0].label[:19] == label)))
    assert found["rows"][0, 0] == {"label": label, "text": text, "date": "2024-01-04"}
    assert set(embedder.search([text], ids=[3], dates=["4 Jan 2024"])["ids"][0]) == {"0", "1", "2", ""}
    embedder.add([text], dates=["2023-06-01"], cells={"label": ["new"]})
    liked = embedder.search(like=3, top=1)
    assert (liked["ids"][0, 0], liked["duplicates"][0, 0], liked["rows"][0, 0]["label"]) == ("50", True, "new")
    assert ["50", "3"] in [group["ids"][:2] for group in embedder.duplicates()]
    with pytest.raises(TfmodelsError, match="received 'soon'"):
        embedder.search([text], dates=["soon"])


@pytest.mark.filterwarnings("ignore:The new rows are blank")
def test_numbered_rows_are_known_again_by_their_content(few, pipeline, tmp_path, no_export_check):
    first = pipeline[0].export(tmp_path / "first")
    grown = copy.deepcopy(pipeline[0]).add(["my card is lost", ""]).export(tmp_path / "grown")
    more = [*few[0].text[::-1], *few[1].text]
    reordered = BHSG(n_components=4, epochs=1).fit(more).export(tmp_path / "reordered")
    assert compare_rows(reordered, first) == compare_rows(grown, first) == (0, [])
    assert compare_rows(reordered, grown) == compare_rows(first, grown) == (1, [])

    shrunk = copy.deepcopy(pipeline[0]).remove([49])
    assert compare_rows(smaller := shrunk.export(tmp_path / "shrunk"), first) == (0, [])
    assert compare_rows(reordered, smaller) == (0, ["0"])
    assert read_metadata(smaller)["index"]["next_number"] == 50


def test_one_word_is_enough_to_train_on():
    embedder = BHSG(n_components=4, epochs=2).fit(["", "refund"])
    assert np.linalg.norm(embedder.transform(["refund"])) == pytest.approx(1)
    assert embedder.search(["refund"], top=2)["ids"].tolist() == [["1", ""]]
    with pytest.warns(TfmodelsWarning, match="Training again"):
        assert embedder.add([]).add(["voucher"]).search(["voucher"], top=2)["ids"].tolist() == [["2", ""]]


@pytest.mark.parametrize(
    ("texts", "ids", "message"), [([], None, "nothing to learn"), ([" "], None, "hold no word"), (["a"], "xy", "ids")]
)
def test_bad_input_is_named(texts, ids, message):
    with pytest.raises(TfmodelsError, match=message):
        BHSG().fit(texts, ids=ids)
