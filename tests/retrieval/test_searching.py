import csv
import json
import re

import numpy as np
import pytest

from tfmodels import load, search
from tfmodels.retrieval.index import Index
from tfmodels.retrieval.requests import make_request


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("voucher", "plural"),
        ("the voucher?", "plural"),
        ("policies", "singular"),
        ("prelevement", "accents"),
        ("İptal", "dotted"),
        ("KAYIP", "dotless"),
        ("istanbul", "capital"),
        ("카드", "particle"),
        ("بِطَاقَة", "arabic"),
        ("بطـــاقة", "arabic"),
        ("Abrechnung", "compound"),
        ("Gebuhren", "middle"),
        ("😡", "emoji"),
        ("what happened to order 88213", "order"),
        ("T-7", "T-7"),
        (" t-7 ", "T-7"),
        ("zorblat quux?", ""),
        ("the of and", ""),
        ("?!", ""),
    ],
)
def test_a_word_is_found_in_its_other_forms(searcher, query, first):
    assert searcher.run([query], "search")["ids"][0, 0] == first
    if not first:
        assert not any(searcher.run([query], "search_vectors")["ids"][0])


def test_an_exact_match_ranks_above_another_form(searcher):
    found = searcher.run(["coupon", "coupons"], "search")["ids"]
    assert found[:, :2].tolist() == [["exact", "inexact"], ["inexact", "exact"]]


def test_rows_are_filtered_before_the_cut_and_come_with_their_cells(searcher, tickets):
    conditions = (["status=open"], ["status=open", "team=a=b", "team="], ["status=closed"], ["status=Open"])
    found = searcher.run([make_request("my card", where=where) for where in conditions], "search_rows")
    opened = [ticket for ticket in tickets if ticket[2] == "open"]
    assert set(found["ids"][0]) - {""} == {ticket[0] for ticket in opened}
    assert set(found["ids"][1]) - {""} == {ticket[0] for ticket in opened if ticket[3] != "front desk"}
    assert set(found["cells"][2, :, 0]) == {"closed"}
    assert not any(found["ids"][3])
    assert not any(found["error"])
    assert found["columns"][0].tolist() == ["status", "team", "text"]
    cells = {name: [status, team, text] for name, text, status, team, _ in opened} | {"": ["", "", ""]}
    assert found["cells"][0].tolist() == [cells[name] for name in found["ids"][0]]


def test_a_bad_request_gets_an_error_and_leaves_its_batch_alone(searcher):
    bad = ["like nobody\n", "where owner=me\ncard", b"\xff sort\ncard", "where team=\t" * 300 + "\ncard"]
    found = searcher.run([*bad, "lost card", "\nlost card", "\nlike T-3\nlost card", "like T-3\n"], "search_rows")
    for error, cause in zip(
        found["error"], ("'nobody'", "are: status, team, text", "sort", "at most 256"), strict=False
    ):
        assert cause in error
    assert not any(found["ids"][:4].ravel())
    assert not any(found["error"][4:])
    alone = searcher.run(["lost card"], "search")["ids"][0, :10].tolist()
    assert found["ids"][4, :10].tolist() == found["ids"][5, :10].tolist() == alone
    assert found["ids"][6].tolist() != found["ids"][7].tolist()  # a query's own lines are never options


def test_duplicates_are_all_listed_unless_the_cut_is_told(desk, tfmodels, tmp_path):
    texts = [*["the lift is stuck"] * 150, "a pigeon flew into the foyer", "pigeon flew into foyer", "zzz"]
    lines = (f"C-{row},{text},new,\n" for row, text in enumerate(texts))
    (tmp_path / "copies.csv").write_text("ticket,body,status,team\n" + "".join(lines))
    tfmodels("index", desk / "model", "--data", "copies.csv", "--export-dir", "more")
    command = "search", "more", "--duplicates", "--where", "status=new", "--format", "jsonl"
    groups = sorted((json.loads(line)["ids"] for line in tfmodels(*command).splitlines()), key=len, reverse=True)
    assert groups == [[f"C-{row}" for row in range(150)], ["C-150", "C-151"]]
    assert "likely groups" not in tfmodels.notes
    assert len(tfmodels(*command, "--top", 1).splitlines()) == 1
    assert "the best 1 of 2 likely groups" in tfmodels.notes


def test_each_row_of_a_file_gets_one_answer_without_itself(desk, tfmodels, write_csv):
    text = "the kiosk printer jams whenever a long receipt is printed"
    write_csv("new.csv", [(text, "original"), ("", "N-1"), (text, "N-2"), ("=marmalade", "N-3")], ("body", "ticket"))
    command = "search", desk / "model", "--input", "new.csv"
    lines = list(map(json.loads, tfmodels(*command, "--format", "jsonl", "--top", 3).splitlines()))
    assert [line["ticket"] for line in lines] == ["original", "N-1", "N-2", "N-3"]
    assert [line["match"] for line in lines] == ["copy", "", "original", "hostile"]
    assert [line["duplicate"] for line in lines[:3]] == [True, False, True]
    assert (lines[2]["ids"][:2], lines[2]["duplicates"]) == (["original", "copy"], [True, True, False])
    rows = list(csv.DictReader(tfmodels(*command, "--format", "csv").splitlines()))
    assert (rows[2]["match_text"], rows[3]["body"]) == (text, "'=marmalade")
    assert re.search(r"\nN-2 +original +1.000 +likely", tfmodels(*command))


def test_keywords_count_unless_they_are_turned_off(desk, searcher, tickets, tfmodels):
    query, embedder = "lost card abroad", load(desk / "model")
    cosines = searcher.run([ticket[1] for ticket in tickets])["embedding"] @ searcher.run([query])["embedding"][0]
    hybrid, alone = (searcher.run([query], name)["scores"][0, :10] for name in ("search_hybrid", "search_vectors"))
    np.testing.assert_allclose(alone, np.sort(cosines)[::-1][:10], atol=1e-5)
    assert np.abs(hybrid - alone).max() > 0.1
    for flags, expected in (([], hybrid), (["--hybrid"], hybrid), (["--no-keywords"], alone)):
        printed = json.loads(tfmodels("search", desk / "model", query, *flags, "--format", "jsonl"))
        np.testing.assert_allclose(printed["scores"], expected, atol=1e-5)
    np.testing.assert_array_equal(searcher.run([query], "search")["scores"][0, :10], hybrid)
    np.testing.assert_allclose(embedder.search([query])["scores"][0], hybrid, atol=1e-6)
    np.testing.assert_array_equal(embedder.search([query], hybrid=False)["scores"][0], alone)


@pytest.mark.parametrize("signature", ["search", "search_vectors"])
def test_an_indexed_text_finds_itself_first(searcher, tickets, signature):
    found = searcher.run([ticket[1] for ticket in tickets], signature)
    assert found["ids"].shape == (len(tickets), 100)
    assert found["ids"][:, 0].tolist() == [name if text else "" for name, text, *_ in tickets]
    assert "T-1" not in found["ids"]
    assert (np.diff(found["scores"]) <= 0).all()
    assert not searcher.run(["", "   ", "qzxv wvut"], signature)["scores"].any()
    assert searcher.run([], signature)["ids"].shape == (0, 100)


def test_the_command_shows_rows(desk, capsys):
    def run(*flags):
        assert search.main([str(desk / "model"), *flags]) == 0
        return capsys.readouterr().out

    liked = json.loads(run("--like", "original", "--where", "status=closed", "--top", "2", "--format", "jsonl"))
    assert (liked["like"], liked["ids"][0], len(liked["rows"])) == ("original", "copy", 2)
    assert liked["rows"][0]["text"].startswith("kiosk printer")
    table = run("marmalade", "qzxv\x1b[0m")
    assert re.search(r"id +status +team +text\n +1 .* hostile +closed .*marmalade", table)
    assert "No results" in table
    assert "\x1b" not in table
    assert "no row with status=lost" in run("card", "--where", "status=lost")
    assert re.search(r" \d +original .*\n +0.9\d\d +copy ", run("--duplicates"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "Give one of"),
        (["card", "--duplicates"], "Give one of"),
        (["card", "--top", "101"], "from 1 to 100"),
        (["card", "--where", "open"], "COLUMN=VALUE"),
        (["--duplicates", "--where", "owner=me"], "columns of this index are: status, team, text"),
        (["card", "--where", "status>1"], "holds no dates or numbers"),
        (["--like", "T-9999"], "No indexed row has the id"),
    ],
)
def test_a_wrong_command_is_named(desk, flags, message, capsys):
    assert search.main([str(desk / "model"), *flags]) == 2
    assert message in capsys.readouterr().err


def test_the_report_shows_neighbours(desk, searcher):
    page = (desk / "run/report.html").read_text()
    name, nearest = re.search(r"Nearest neighbours.*?<th>(T-\d+)</th>.*?<tr><td>(.*?)</td>", page, re.S).groups()
    assert searcher.run([make_request(like=name)], "search_rows")["ids"][0, 0] == nearest


def test_the_graph_holds_nothing_of_the_rows(searcher):
    """Or a large index would meet the 2 GB limit of a protocol buffer."""
    index, graph = Index.read(searcher.folder), (searcher.folder / "saved_model.pb").read_bytes()
    assert b"other order" not in graph
    assert not any(array[-4:].tobytes() in graph for array in (index.keywords.keys, index.forms.grams))
    assert np.isin(b"other order", index.table.ids)
