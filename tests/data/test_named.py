import functools
import hashlib
import http.server
import socket
import threading
from collections import Counter
from pathlib import Path

import pytest

from tfmodels.data import download
from tfmodels.data.audit import audit
from tfmodels.data.loading import load_corpus
from tfmodels.data.source import Source
from tfmodels.errors import TfmodelsError, TfmodelsWarning

pytestmark = pytest.mark.filterwarnings("error::tfmodels.errors.TfmodelsWarning")

TREC = {"train_5500.label": b"HUM:ind Who is she ?\nLOC:city Where is it ?\n", "TREC_10.label": b"NUM:date When ?\n"}


def test_the_sample_is_the_default():
    corpus = load_corpus(Source())
    assert corpus.name == "sample"
    assert list(Counter(corpus.train.labels).values()) == [64] * 8
    assert audit(corpus) == []


@pytest.mark.parametrize(
    ("name", "sizes", "classes"),
    [
        ("trec", (5452, 0, 500), 6),
        ("mr", (10662, 0, 0), 2),
        ("subj", (10000, 0, 0), 2),
        ("cr", (3775, 0, 0), 2),
        ("mpqa", (10606, 0, 0), 2),
        ("banking77", (10003, 0, 3080), 77),
        ("banking77_5", (385, 0, 3080), 77),
        ("banking77_10", (770, 0, 3080), 77),
        ("curekart", (599, 0, 459), 28),
        ("sofmattress", (328, 0, 253), 21),
        ("complaints", (951, 0, 581), 13),
        ("repairs", (16500, 0, 3636), 40),
        ("issues", (1500, 0, 1500), 3),
        ("clinc150", (15000, 3000, 4500), 150),
        ("goemotions", (43410, 5426, 5427), 28),
        ("tnews_zh", (1185, 1098, 2010), 15),
        ("20ng", (11293, 0, 7528), 20),
        ("r8", (5485, 0, 2189), 8),
        ("webkb", (2803, 0, 1396), 4),
    ],
)
def test_sets_have_their_published_sizes(name, sizes, classes, data_dir):
    corpus = load_corpus(Source(dataset=name, data_dir=str(data_dir)), labels="optional")  # which keeps empty texts
    assert (len(corpus.train), len(corpus.validation), len(corpus.test)) == sizes
    assert len(corpus.rows.classes) == classes
    assert corpus.multi_label == (name == "goemotions")
    assert len(corpus.out_of_scope) == {"clinc150": 1000, "curekart": 532, "sofmattress": 144}.get(name, 0)


def test_cranfield_has_graded_judgements(data_dir):
    source = Source(dataset="cranfield", data_dir=str(data_dir))
    corpus = load_corpus(source, labels="optional")
    assert (len(corpus.train), corpus.train.texts.count(""), len(corpus.queries.texts)) == (1400, 2, 225)
    assert all(relevant and relevant.keys() <= set(corpus.train.ids) for relevant in corpus.queries.relevant)
    assert (corpus.queries.relevant[0]["184"], corpus.queries.relevant[0]["13"]) == (3, 1)
    with pytest.raises(TfmodelsError, match="no labels"):
        load_corpus(source)


def test_hadoop_tickets_query_for_their_duplicates(data_dir):
    corpus = load_corpus(Source(dataset="hadoop", data_dir=str(data_dir)), labels="optional")
    texts, queries = dict(zip(corpus.train.ids, corpus.train.texts, strict=True)), corpus.queries
    assert (len(texts), len(queries.texts)) == (2503, 126)
    assert [texts[ticket] for ticket in queries.ids] == queries.texts
    for ticket, relevant in zip(queries.ids, queries.relevant, strict=True):
        assert set() < relevant.keys() <= texts.keys() - {ticket}


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(TfmodelsError, match="Did you mean banking77"):
        load_corpus(Source(dataset="banking"))


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.delenv("TFMODELS_DATA_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "cache" / "tfmodels" / "datasets"


@pytest.fixture
def publish(write, monkeypatch):
    """Replaces the catalogue by one whose only addresses are on a loopback port."""

    def publish(port):
        rows = [f"trec,trec/{n},{hashlib.sha256(c).hexdigest()},http://127.0.0.1:{port}/{n}\n" for n, c in TREC.items()]
        catalogue = write("dataset,file,sha256,url\n" + "".join(rows), "catalogue.csv")
        monkeypatch.setattr(download, "CATALOGUE", Path(catalogue))

    return publish


@pytest.fixture
def served(tmp_path, write, publish):
    for name, content in TREC.items():
        write(content, f"served/{name}")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        publish(server.server_port)
        yield tmp_path / "served"
        server.shutdown()


def test_a_set_is_downloaded_once_and_again_if_damaged(cache, served):
    assert load_corpus(Source(dataset="trec")).train.labels == [("HUM",), ("LOC",)]
    (served / "train_5500.label").unlink()
    (cache / "trec" / "TREC_10.label").write_bytes(b"NUM:date Wh")
    assert load_corpus(Source(dataset="trec")).test.texts == ["When ?"]
    assert {path.name: path.read_bytes() for path in (cache / "trec").iterdir()} == TREC


def test_a_wrong_or_missing_download_is_not_kept(cache, served):
    (served / "train_5500.label").write_bytes(b"something else")
    with pytest.raises(TfmodelsError, match=r"SHA256 hash .* does not match"):
        load_corpus(Source(dataset="trec"))
    (served / "train_5500.label").unlink()
    with pytest.raises(TfmodelsError, match="404 Client Error"):
        load_corpus(Source(dataset="trec"))
    assert list((cache / "trec").iterdir()) == []


def test_without_a_network_the_message_names_the_files_and_the_folder(cache, publish):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        publish(deaf.getsockname()[1])
        with pytest.raises(TfmodelsError) as raised:
            load_corpus(Source(dataset="trec"))
    assert f"Put trec/train_5500.label, trec/TREC_10.label in {cache}" in str(raised.value)


def test_the_flag_comes_before_the_environment(cache, served, write, tmp_path, monkeypatch):
    for name, content in TREC.items():
        write(content, f"environment/trec/{name}")
        write(b"ABBR:exp What is it ?\n", f"flag/trec/{name}")
    monkeypatch.setenv("TFMODELS_DATA_DIR", str(tmp_path / "environment"))
    assert len(load_corpus(Source(dataset="trec")).train) == 2
    with pytest.warns(TfmodelsWarning, match="differs from the published file"):
        assert len(load_corpus(Source(dataset="trec", data_dir=str(tmp_path / "flag"))).train) == 1
    assert not cache.exists()


def test_cade_comes_from_the_users_folder(cache, write, tmp_path):
    source = Source(dataset="cade", data_dir=str(tmp_path))
    with pytest.raises(TfmodelsError, match=r"Put cade/cade-test-stemmed\.txt, cade/cade-train-stemmed\.txt in"):
        load_corpus(source)
    write("01_servicos\tloja compra\r\n02_sociedade\t\r\n", "cade/cade-train-stemmed.txt")
    write("01_servicos\tvenda\n", "cade/cade-test-stemmed.txt")
    with pytest.warns(TfmodelsWarning, match="1 of 3 rows have no text"):
        corpus = load_corpus(source)
    assert (corpus.train.texts, corpus.test.texts) == (["loja compra"], ["venda"])
