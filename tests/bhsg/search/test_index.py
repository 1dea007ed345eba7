import json
import re

import numpy as np
import pytest

from tfmodels import search
from tfmodels.bhsg.search import duplicates
from tfmodels.bhsg.search.contents import Contents
from tfmodels.bhsg.search.requests import make_request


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
        ("zorblat quux?", ""),
        ("the of and", ""),
        ("?!", ""),
    ],
)
def test_a_word_is_found_in_its_other_forms(searcher, query, first):
    assert searcher.run([query], "search_hybrid")["ids"][0, 0] == first
    if not first:
        assert not any(searcher.run([query], "search")["ids"][0])


def test_an_exact_match_ranks_above_another_form(searcher):
    found = searcher.run(["coupon", "coupons"], "search_hybrid")["ids"]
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
    cells = {name: [status, team, text] for name, text, status, team in opened} | {"": ["", "", ""]}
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
    alone = searcher.run(["lost card"], "search_hybrid")["ids"][0, :10].tolist()
    assert found["ids"][4, :10].tolist() == found["ids"][5, :10].tolist() == alone
    assert found["ids"][6].tolist() != found["ids"][7].tolist()  # a query's own lines are never options


def test_duplicates_are_each_rows_best_earlier_row(desk, searcher, tickets, monkeypatch):
    monkeypatch.setattr(duplicates, "_CELLS_AT_ONCE", 20_000)
    contents = Contents.read(searcher.folder, searcher.metadata)
    pairs, order = duplicates.find_duplicates(contents, searcher.metadata, 40), [ticket[0] for ticket in tickets]
    assert ["original", "copy"] in [pair.ids for pair in pairs[:3]]
    assert [pair.score for pair in pairs] == sorted((pair.score for pair in pairs), reverse=True)
    liked = searcher.run([make_request(like=pair.ids[1]) for pair in pairs], "search_rows")
    for pair, ids, scores in zip(pairs, liked["ids"], liked["scores"], strict=True):
        assert pair.ids[1] not in ids
        best = next(place for place, name in enumerate(ids) if order.index(name) < order.index(pair.ids[1]))
        assert (ids[best], scores[best]) == (pair.ids[0], pytest.approx(pair.score, abs=1e-5))
    filtered = duplicates.find_duplicates(contents, searcher.metadata, 40, ["status=open"])
    assert {row["status"] for pair in filtered for row in pair.rows} == {"open"}


def test_the_command_shows_rows(desk, capsys):
    def run(*flags):
        assert search.main([str(desk / "model"), *flags]) == 0
        return capsys.readouterr().out

    liked = json.loads(run("--like", "original", "--where", "status=closed", "--top", "2", "--format", "jsonl"))
    assert (liked["like"], liked["ids"][0], len(liked["rows"])) == ("original", "copy", 2)
    assert liked["rows"][0]["text"].startswith("kiosk printer")
    table = run("marmalade", "--hybrid")
    assert re.search(r"id +status +team +text\n +1 .* hostile +closed .*marmalade", table)
    assert "\x1b" not in table
    assert "no row with status=lost" in run("card", "--where", "status=lost")
    assert re.search(r" \d +0.9\d\d +original .*\n +copy ", run("--duplicates"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "Give one of"),
        (["card", "--duplicates"], "Give one of"),
        (["card", "--where", "open"], "COLUMN=VALUE"),
        (["--duplicates", "--where", "owner=me"], "no column 'owner'"),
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
    contents, graph = (
        Contents.read(searcher.folder, searcher.metadata),
        (searcher.folder / "saved_model.pb").read_bytes(),
    )
    assert b"other order" not in graph
    assert not any(array[-4:].tobytes() in graph for array in (contents.keywords.keys, contents.forms.grams))
    assert np.isin(b"other order", contents.table.ids)
