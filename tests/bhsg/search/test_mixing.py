import numpy as np
import pytest

from tfmodels import BHSG
from tfmodels.bhsg.inputs.holding_back import choose_held_back, cut_passage
from tfmodels.bhsg.inputs.records import read_records, write_records
from tfmodels.bhsg.search.mixing import default_mix
from tfmodels.errors import TfmodelsError
from tfmodels.settings import BHSGSettings
from tfmodels.text import hub


def test_held_back_passages_are_not_learned_from(tmp_path):
    texts = [" ".join(f"w{row}x{place}" for place in range(30)) for row in range(400)]
    write_records(texts, BHSGSettings(), str(tmp_path), hold_back=True)
    records = read_records(str(tmp_path))
    passages = {word for place in records.held_back for word in cut_passage(texts[place])[0].split()}
    assert len(passages) == 50 * 10
    assert set(" ".join(texts).split()) - set(records.vocabulary.words) == passages
    assert choose_held_back(texts[:399]) == choose_held_back(["too short"] * 1000) == []


def test_keywords_lead_where_only_rare_words_tell_texts_apart():
    random = np.random.default_rng(0)
    texts = [" ".join(f"k{row} w{a} w{b} w{c}" for a, b, c in random.integers(30, size=(9, 3))) for row in range(400)]
    texts = [text.replace(f"k{row} ", "", 4) + f" k{row}" for row, text in enumerate(texts)]
    chosen = BHSG(n_components=4, epochs=1).fit(texts).metrics_["training"]["keyword_weight"]
    assert chosen > default_mix(BHSGSettings()).keyword_weight


def test_the_accurate_preset_finds_paraphrases_and_adds_rows_without_the_hub(monkeypatch):
    texts = ["my payment card has been stolen", "the parcel has not arrived", "how do i change my password"]
    embedder = BHSG(n_components=8, epochs=2, settings={"preset": "accurate"}).fit(texts)
    monkeypatch.delattr(hub, "read_weights")
    with pytest.warns(UserWarning, match="Training again"):
        embedder.add(["the app crashes when it starts"])
    queries = [
        "a thief took my visa",
        "delivery is late",
        "reset login credentials",
        "software fails on launch",
        "the?",
    ]
    for hybrid in (False, True):
        assert embedder.search(queries, top=1, hybrid=hybrid)["ids"][:, 0].tolist() == ["0", "1", "2", "3", ""]
    assert embedder.transform(texts).shape == (3, 8)


def test_a_missing_encoder_is_named_before_training(tmp_path):
    with pytest.raises(TfmodelsError, match=tmp_path.name):
        BHSG(settings={"encoder": str(tmp_path)}).fit([])
