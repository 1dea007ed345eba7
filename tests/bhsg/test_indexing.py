import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from tfmodels import index, load
from tfmodels.errors import TfmodelsError, TfmodelsWarning
from tfmodels.exports import versions
from tfmodels.exports.loading import GRAPH_FILE, ServedModel
from tfmodels.exports.profile import SeenTexts
from tfmodels.exports.revising import amend
from tfmodels.retrieval.index import Index
from tfmodels.retrieval.keywords import fingerprints
from tfmodels.retrieval.removals import compare_rows
from tfmodels.retrieval.requests import make_request
from tfmodels.upkeep import gate


@pytest.fixture
def copied(desk, tmp_path):
    return shutil.copytree(desk / "model", tmp_path / "model")


def test_index_adds_replaces_and_publishes(copied, searcher, tickets, tmp_path, capsys):
    rows = ["ticket,body,status,team", "N-1,first draft,open,", "hostile,my card is lost,open,x", "N-1,zeppelins,new,"]
    (tmp_path / "new.csv").write_text("\n".join(rows))
    assert index.main([str(copied), "--data", str(tmp_path / "new.csv")]) == 0
    printed = capsys.readouterr()
    assert f"Added 1 row and replaced 1. The index has {len(tickets) + 1}." in printed.out
    assert "1 row whose id comes again" in printed.err
    assert "Training again" not in printed.err

    model = ServedModel(copied)
    assert model.folder.name == "2"
    assert (model.folder / GRAPH_FILE).read_bytes() == (searcher.folder / GRAPH_FILE).read_bytes()
    assert set(map(bytes.decode, Index.read(model.folder).table.ids)) == {"N-1", *(ticket[0] for ticket in tickets)}
    assert compare_rows(model.folder, searcher.folder) == (0, [])
    assert compare_rows(searcher.folder, model.folder) == (1, [])
    requests = ["zeppelin", make_request("my card is lost", where=["team=x"]), "voucher"]
    found = model.run(requests, "search_rows")
    assert found["ids"][:, :2].tolist() == [["N-1", ""], ["hostile", ""], ["plural", ""]]
    assert found["cells"][0, 0].tolist() == ["new", "", "zeppelins"]
    assert found["scores"][1, 0] == pytest.approx(1, abs=1e-5)
    assert "hostile" not in model.run(["alert"], "search")["ids"][0, :3]
    np.testing.assert_array_equal(model.run(["lost card"])["embedding"], searcher.run(["lost card"])["embedding"])
    in_python = tf.saved_model.load(model.folder).signatures["search"](tf.constant(["zeppelin"]))
    assert in_python["ids"][0, 0] == "N-1"


def holds(folder, content):
    return any(content in path.read_bytes() for path in Path(folder).rglob("*") if path.is_file())


def test_a_removed_row_leaves_nothing_and_may_not_come_back_unnoticed(copied, searcher, tfmodels):
    traces = b"hostile", b"marmalade", fingerprints("marmalade").numpy().tobytes()
    assert all(holds(copied / "1", trace) for trace in traces)
    assert "No indexed row has the id 'nobody'" in tfmodels("index", copied, "--remove", "nobody", status=2)
    assert "Removed 1 row." in tfmodels("index", copied, "--remove", "hostile")
    assert not any(holds(copied / "2", trace) for trace in traces)
    assert b"hostile" not in (copied / ".versions.json").read_bytes()
    model, texts = ServedModel(copied), ["my card is lost", "marmalade"]
    assert model.run(texts)["known_words"].tolist() == [4, 0]
    np.testing.assert_array_equal(model.run(texts[:1])["embedding"], searcher.run(texts[:1])["embedding"])
    assert not len(SeenTexts.read(model).hashes)

    # Version 1 stands in for a model that was trained again on the whole file, and a copy of 2 for one without the row.
    with versions.staging(copied, "bhsg") as staged:
        assert "1 removed row: 'hostile'" in gate.submit(shutil.copytree(copied / "1", staged), "").reasons["removed"]
    with versions.staging(copied, "bhsg") as staged:
        amend(shutil.copytree(copied / "2", staged), {"index": model.metadata["index"] | {"removed": []}}, {})
        latest = gate.submit(staged, "").require_live()
    assert compare_rows(copied / "1", latest) == (0, ["hostile"])
    Path("back.csv").write_text("ticket,body,status,team\nhostile,a new start,open,\n")
    tfmodels("index", copied, "--data", "back.csv")
    assert "had been removed, and are back: 'hostile'" in tfmodels.notes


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
    assert [path.name for path in copied.glob("[0-9]*")] == ["1"]


def test_many_new_words_bring_advice_to_train_again(desk):
    texts = [f"wort{row} satz{row} zeile{row}" for row in range(30)]
    with pytest.warns(TfmodelsWarning, match="blank in 'status', 'team'"):
        embedder = load(desk / "model").add(texts[:20], ids=range(20))
    with pytest.warns(TfmodelsWarning, match="blank in|Training again would pay.* 100% of those are new") as caught:
        embedder.add(2 * texts, ids=range(20, 80))
    assert len(caught) == 2
    assert set(embedder.search(["satz3"], top=4)["ids"][0]) == {"3", "23", "53", ""}


RETRAIN = "train", "--model", "bhsg", "--set=dimensions=8", "--epochs=4"


def unpack(release, folder):
    with tarfile.open(Path(__file__).parents[1] / "released" / release / "core.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return json.loads((folder / "expected.json").read_text())


def test_a_released_index_takes_more_rows_and_a_retraining_may_not_drop_them(tfmodels, tmp_path):
    unpack("ec7c87f", tmp_path)
    (tmp_path / "new.csv").write_text("key,text,label\nN-1,a zeppelin took my card,x\nN-2,A zeppelin took my card!,x\n")
    tfmodels("index", "maintained/indexed", "--data", "new.csv", "--remove", "T-0")
    assert (
        json.loads(tfmodels("search", "maintained/indexed", "--input", "new.csv", "--format", "jsonl").split("\n")[0])[
            "match"
        ]
        == "N-2"
    )
    for flags in ([], ["--no-keywords"]):
        assert "N-1" in tfmodels("search", "maintained/indexed", "zeppelins", *flags)
    pair = json.loads(
        tfmodels("search", "maintained/indexed", "--duplicates", "--where", "label=x", "--format", "jsonl")
    )
    assert pair["ids"] == ["N-1", "N-2"]
    flags = "--data", "earlier.csv", "--id-column", "key", "--keep-column", "label"
    held = tfmodels(*RETRAIN, *flags, "--export-dir", "maintained/indexed", status=1)
    assert "130 indexed rows would vanish" in held
    assert "1 removed row: 'T-0'" in held


def test_a_model_without_readable_rows_is_searched_and_says_what_it_cannot_do(tfmodels, tmp_path):
    expected = unpack("22668db", tmp_path)["exports"]["bhsg"]
    for flags, name in (([], "hybrid.ids"), (["--no-keywords"], "search.ids")):
        printed = tfmodels("search", "exports/bhsg", "I forgot my password", *flags, "--format", "jsonl")
        assert json.loads(printed)["ids"] == expected[name][1]
    assert "no signature 'search_rows'" in tfmodels("search", "exports/bhsg", "--like", "1", status=2)
    assert "no rows that can be read" in tfmodels("search", "exports/bhsg", "--duplicates", status=2)
    assert "no rows that can be read" in tfmodels("index", "exports/bhsg", "--data", "tickets.csv", status=2)
    with pytest.raises(TfmodelsError, match="no rows that can be read"):
        load("exports/bhsg").add(["hello"])
    tfmodels(*RETRAIN, "--data", "tickets.csv", "--export-dir", "exports/bhsg")
    assert "Like: 1" in tfmodels("search", "exports/bhsg", "--like", "1")
