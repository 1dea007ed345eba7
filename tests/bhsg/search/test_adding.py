import json
import shutil

import numpy as np
import pytest
import tensorflow as tf

from tfmodels import index, load, search
from tfmodels.bhsg.search.requests import make_request
from tfmodels.errors import TfmodelsError, TfmodelsWarning
from tfmodels.exports.loading import GRAPH_FILE, ServedModel


@pytest.fixture
def copied(desk, tmp_path):
    return shutil.copytree(desk / "model", tmp_path / "model")


def test_index_adds_replaces_and_publishes(copied, searcher, tickets, write_tickets, tmp_path, capsys):
    new = [
        ("N-1", "first draft", "open", ""),
        ("hostile", "my card is lost", "open", "x"),
        ("N-1", "zeppelins", "new", ""),
    ]
    assert index.main([str(copied), "--data", write_tickets(tmp_path / "new.csv", new)]) == 0
    printed = capsys.readouterr()
    assert f"Added 1 row and replaced 1. The index has {len(tickets) + 1}." in printed.out
    assert "1 row whose id comes again" in printed.err
    assert "Training again" not in printed.err

    model = ServedModel(copied)
    assert model.folder.name == "2"
    assert (model.folder / GRAPH_FILE).read_bytes() == (searcher.folder / GRAPH_FILE).read_bytes()
    requests = ["zeppelin", make_request("my card is lost", where=["team=x"]), "voucher"]
    found = model.run(requests, "search_rows")
    assert found["ids"][:, :2].tolist() == [["N-1", ""], ["hostile", ""], ["plural", ""]]
    assert found["cells"][0, 0].tolist() == ["new", "", "zeppelins"]
    assert found["scores"][1, 0] == pytest.approx(1, abs=1e-5)
    assert "hostile" not in model.run(["alert"], "search_hybrid")["ids"][0, :3]
    np.testing.assert_array_equal(model.run(["lost card"])["embedding"], searcher.run(["lost card"])["embedding"])
    in_python = tf.saved_model.load(model.folder).signatures["search_hybrid"](tf.constant(["zeppelin"]))
    assert in_python["ids"][0, 0] == "N-1"


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("body,status,team\nhello there,open,x\n", [], "need ids too"),
        ("ticket,body,status,team\n,hello there,open,x\n", [], "id is blank"),
        ("ticket,body,status\nN-1,hello there,open\n", [], "lacks some"),
        ("ticket,body,owner\nN-1,hello there,me\n", ["--keep-column", "owner"], "does not keep 'owner'"),
    ],
)
def test_rows_that_do_not_fit_the_index_are_refused(copied, tmp_path, content, flags, message, capsys):
    (tmp_path / "new.csv").write_text(content)
    assert index.main([str(copied), "--data", str(tmp_path / "new.csv"), *flags]) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in copied.iterdir()] == ["1"]


def test_many_new_words_bring_advice_to_train_again(desk):
    texts = [f"wort{row} satz{row} zeile{row}" for row in range(30)]
    with pytest.warns(TfmodelsWarning, match="blank in 'status', 'team'"):
        embedder = load(desk / "model").add(texts[:20], ids=range(20))
    with pytest.warns(TfmodelsWarning, match="blank in|Training again would pay.* 100% of those are new") as caught:
        embedder.add(2 * texts, ids=range(20, 80))
    assert len(caught) == 2
    assert set(embedder.search(["satz3"], top=4)["ids"][0]) == {"3", "23", "53", ""}


def test_a_model_without_stored_rows_is_searched_and_says_what_it_cannot_do(copied, tmp_path, capsys):
    path = copied / "1/assets.extra/tfmodels.json"
    metadata = json.loads(path.read_text())
    del metadata["index"], metadata["columns"], metadata["signatures"]["search_rows"]
    path.write_text(json.dumps(metadata))
    assert search.main([str(copied), "marmalade", "--hybrid", "--top", "1"]) == 0
    assert capsys.readouterr().out.endswith("hostile\n")
    for command, flags in ((search, ["--like", "T-1"]), (search, ["--duplicates"]), (index, ["--data", "new.csv"])):
        assert command.main([str(copied), *flags]) == 2
        assert "train it again" in capsys.readouterr().err
    with pytest.raises(TfmodelsError, match="train it again"):
        load(copied).add(["hello"])
