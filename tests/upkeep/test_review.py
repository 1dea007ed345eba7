import csv
import io
import itertools
import json
from collections import Counter

import numpy as np
import pytest

from tfmodels import TopicClassifier
from tfmodels.errors import TfmodelsError, TfmodelsWarning
from tfmodels.upkeep.review import herd
from tfmodels.upkeep.suggestions import meaning_vectors

pytestmark = pytest.mark.usefixtures("quick_exports")

REVIEWER = TopicClassifier(vectors="none")


@pytest.fixture
def offline(monkeypatch):
    monkeypatch.setattr("tfmodels.upkeep.review.meaning_vectors", lambda texts, encoder: None)


@pytest.mark.usefixtures("offline")
def test_flipped_labels_come_first_beside_the_files_own_cells(tfmodels, tickets, write_csv, tmp_path):
    lines = [[f"00{number}", text, label, "=1+1"] for number, (text, label) in enumerate(tickets(200))]
    lines[3][1], lines[4][2] = "", ""
    true = {row: lines[row][2] for row in (10, 50, 199)}
    for row, label in true.items():
        lines[row][2] = "login" if label == "billing" else "billing"
    before = write_csv(tmp_path / "rows.csv", lines, ("id", "text", "label", "row")).read_bytes()
    printed = csv.DictReader(
        io.StringIO(tfmodels("review", "--data", "rows.csv", "--find", "wrong", "--format", "csv"))
    )
    assert printed.fieldnames == ["id", "text", "label", "input_row", "row", "suggested", "confidence"]
    found = {int(row["row"]): (row["id"], row["input_row"], row["suggested"]) for row in printed}
    assert found == {row: (f"00{row}", "'=1+1", label) for row, label in true.items()}
    assert "198 labelled rows, 1 unlabelled, 1 without text" in tfmodels.notes
    assert len(tfmodels("review", "--data", "rows.csv", "--find", "wrong", "--top", 7).splitlines()) == 8
    assert (tmp_path / "rows.csv").read_bytes() == before


def test_copies_of_a_wrong_row_do_not_vouch_for_each_other(tickets):
    texts, labels = zip(*tickets(150), *[("refund the invoice payment", "login")] * 5, strict=True)
    assert sorted(REVIEWER.review(texts, labels, top=5)["row"]) == [*range(150, 155)]


def test_a_missing_or_stray_label_of_multi_label_data_is_found(tickets):
    pairs = list(zip(tickets(300), tickets(300, 1), strict=True))
    texts, true = [f"{a} {b}" for (a, _), (b, _) in pairs], [sorted({one, other}) for (_, one), (_, other) in pairs]
    missing, stray = (next(row for row, names in enumerate(true) if len(names) == size) for size in (2, 1))
    labels = [
        {missing: names[:1], stray: ["billing", "delivery", "login"]}.get(row, names) for row, names in enumerate(true)
    ]
    found = REVIEWER.review(texts, labels, top=2)
    assert dict(zip(found["row"], found["suggested"], strict=True)) == {row: true[row] for row in (missing, stray)}
    assert REVIEWER.review(texts, [*true[:100], *[None] * 200], find="next", top=5)["row"].min() >= 100


@pytest.mark.usefixtures("offline")
def test_with_no_labels_each_subject_is_offered_and_no_text_twice(tfmodels, tickets, write_csv):
    lines = [*tickets(300, 0, ["billing"]), *tickets(20, 0, ["login"]), *tickets(20, 0, ["garden"])] * 2
    inbox = write_csv(
        "inbox.csv", [(number, "mail", text) for number, (text, _) in enumerate(lines)], ("id", "via", "text")
    )
    printed = tfmodels("review", "--data", inbox, "--find", "next", "--top", 40, "--format", "jsonl")
    chosen = [json.loads(line) for line in printed.splitlines()]
    assert len({row["text"] for row in chosen}) == 40
    assert {lines[row["row"]][1] for row in chosen} == {"billing", "login", "garden"}
    assert {(row["suggested"], row["confidence"]) for row in chosen} == {(None, None)}


@pytest.mark.parametrize("host", ["srv{0}", "{1}"])
def test_a_flood_of_one_template_gets_one_pick_and_none_once_it_has_a_label(host, tickets):
    names = ["".join(letters) for letters in itertools.permutations("abcde")]
    alerts = [f"ALERT job {row} failed on host {host.format(row, name)} at 9:15" for row, name in enumerate(names)]
    texts = alerts + [text for text, _ in tickets(40)]
    assert (REVIEWER.review(texts, find="next", top=50)["row"] < len(alerts)).sum() == 1
    assert REVIEWER.review(texts, ["alert", *[None] * 159], find="next", top=50)["row"].min() >= len(alerts)


def test_the_only_text_of_a_class_is_set_apart_and_not_accused(tickets):
    lone = [("apply for a mortgage", "mortgage"), *[("my father has died", "bereavement")] * 2]
    texts, labels = zip(*lone, ("refund the invoice payment", "login"), *tickets(90), strict=True)
    with pytest.warns(TfmodelsWarning, match="only one text.*'bereavement', 'mortgage'"):
        assert REVIEWER.review(texts, labels)["row"].tolist() == [3]


def test_a_subject_without_labels_comes_before_more_of_the_known(tickets):
    known, new = tickets(400), tickets(40, 1, ["garden"])
    labels = [len(label) for _, label in known[:100]] + [float("nan")] * 340
    found = REVIEWER.review([text for text, _ in known + new], labels, find="next", top=5)
    assert Counter(found["row"] >= 400)[True] >= 4
    assert set(found["suggested"]) <= {5, 7, 8}


def test_herding_is_the_plain_greedy_choice():
    random = np.random.default_rng(0)
    likeness, doubt, chosen = random.random((30, 30)) ** 4, random.random(30), [0, 1, 2]
    for _ in range(8):
        chosen.append(max(range(30), key=lambda row: doubt @ likeness[[*chosen, row]].max(axis=0)))
    assert herd(np.tile(np.arange(30), (30, 1)), likeness, doubt, 3, 8).tolist() == chosen[3:]


def test_without_its_encoder_it_says_so_and_goes_on(tmp_path):
    with pytest.warns(TfmodelsWarning, match="spelling alone"):
        assert meaning_vectors(["a text"], str(tmp_path)) is None


def test_the_smallest_inputs_get_an_answer_or_a_reason():
    assert REVIEWER.review(["only"], find="next")["row"].tolist() == [0]
    assert REVIEWER.review(["a", "b", "c"], ["x", "y", ""], find="next")["row"].tolist() == [2]
    with pytest.warns(TfmodelsWarning, match="has a label already"):
        assert not len(REVIEWER.review(["a", "A"], ["x", None], find="next")["row"])
    for message, options in {"at least 10 labelled": {}, "top must": {"top": 0}, "wrong or next": {"find": ""}}.items():
        with pytest.raises(TfmodelsError, match=message):
            REVIEWER.review(["a", "b"], ["x", "x"], **options)
