"""The shapes that labelling tools and help desks write."""

import json

import pytest

from tfmodels.data.loading import stream_texts
from tfmodels.data.source import FileOptions
from tfmodels.errors import TfmodelsError, TfmodelsWarning

pytestmark = pytest.mark.filterwarnings("error::tfmodels.errors.TfmodelsWarning")

ROWS = [("my card is lost", "card"), ("card to Paris please", "card"), ("why this fee now", "no")]
GROUPS = {"card": [ROWS[0][0], ROWS[1][0]], "no": [ROWS[2][0]]}


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def annotation(cancelled=False, **questions):
    results = [{"from_name": name, "type": "choices", "value": {"choices": q}} for name, q in questions.items()]
    return {"result": results, "was_cancelled": cancelled, "completed_by": 1}


def task(text, *annotations):
    guess = annotation(intent=["guessed"])
    return {"annotations": annotations, "predictions": [guess], "file_upload": "a.csv", "data": {"text": text}}


OPTIONS = [{"id": "card", "text": "card"}, {"id": "no", "text": "no"}]
RASA = """\
version: "3.1"
nlu:
- intent: card
  examples: |
    - my [card]{"entity": "product"} is lost
    - card to [Paris](city) please
- synonym: card
  examples: |
    - plastic
- intent: no
  examples:
  - text: |
      why this fee now
    metadata: {mood: cross}
"""
SHAPES = {
    "label-studio.json": json.dumps([task(text, annotation(intent=[label])) for text, label in ROWS]),
    "label-studio-min.json": json.dumps([{"text": a, "choice": b, "annotator": 1, "lead_time": 2.5} for a, b in ROWS]),
    "prodigy.jsonl": json_lines({"text": a, "options": OPTIONS, "accept": [b], "answer": "accept"} for a, b in ROWS),
    "doccano.jsonl": json_lines({"id": 1, "text": a, "label": [b], "Comments": []} for a, b in ROWS),
    "spacy.jsonl": json_lines({"text": a, "cats": {name: float(name == b) for name in GROUPS}} for a, b in ROWS),
    "rasa.yml": RASA,
    "rasa-without-extension": RASA,
    "rasa.json": json.dumps(
        {
            "rasa_nlu_data": {
                "common_examples": [{"text": text, "intent": label, "entities": []} for text, label in ROWS],
                "regex_features": [{"name": "zip", "pattern": "[0-9]{5}"}],
            }
        }
    ),
    "intents.json": json.dumps(
        {"intents": [{"tag": k, "patterns": v, "responses": ["ok"]} for k, v in GROUPS.items()]}
    ),
    "intents.jsonl": json_lines({"intent": k, "examples": [{"text": t} for t in v]} for k, v in GROUPS.items()),
    "keyed.json": json.dumps({k: {"description": "about it", "utterances": v} for k, v in GROUPS.items()}),
    "jira.json": json.dumps(
        {"total": 3, "issues": [{"key": "P-1", "fields": {"summary": a, "labels": [b]}} for a, b in ROWS]}
    ),
    "github.json": json.dumps([{"title": a, "labels": [{"name": b, "color": "red"}]} for a, b in ROWS]),
    "servicenow.json": json.dumps(
        {"records": [{"short_description": a, "description": "", "category": b, "state": "1"} for a, b in ROWS]}
    ),
    "zendesk.json": json_lines(
        {"description": a, "tags": [b], "comments": [{"body": "we are on it"}]} for a, b in ROWS
    ),
    "google-forms.csv": "Timestamp,How can we help you today?,Which team is it for?\n"
    + "".join(f"2024/03/0{i} 9:15:00 AM EST,{a},{b}\n" for i, (a, b) in enumerate(ROWS, 1)),
}


@pytest.mark.parametrize("name", SHAPES)
def test_an_export_reads_as_its_texts_and_labels(name, pairs):
    flags = {"label_column": "3"} if name == "google-forms.csv" else {}  # Three rows are too few to repeat.
    assert pairs(SHAPES[name], name, **flags) == ROWS


def test_only_annotations_that_stand_and_agree_are_labels(load):
    first, second = annotation(intent=["a", "b"]), annotation(intent=["b"])
    tasks = [
        task("agreed", first, annotation(intent=["b", "a"])),
        task("skipped once", annotation(True, intent=["a"]), second),
        task("disputed", first, second),
        task("untouched"),
    ]
    with pytest.warns(TfmodelsWarning, match="disagree in 1 row|2 rows without a label"):
        corpus = load(json.dumps(tasks), "a.json")
    assert (corpus.train.labels, corpus.unlabeled) == ([("a", "b"), ("b",)], ["disputed", "untouched"])


def test_a_path_chooses_among_a_tasks_questions(load):
    content = json.dumps([task("hi", annotation(intent=["card"], mood=["calm"]))])
    for flags in ({}, {"label_column": "annotations"}):
        with pytest.raises(TfmodelsError, match=r"'annotations\.result\.mood\.value\.choices'"):
            load(content, "a.json", **flags)
    assert load(content, "a.json", label_column="annotations.mood.choices").train.labels == [("calm",)]


def test_a_path_gives_text_and_leaves_the_cells_alone(write):
    record = {"id": 1, "comments": [{"body": "hello"}, {"body": "again"}]}
    stream = stream_texts(write(json_lines([record] * 2), "a.jsonl"), FileOptions(text_columns=("comments.body",)))
    assert (stream.columns, next(iter(stream))) == (list(record), ("hello again", list(record.values())))


@pytest.mark.parametrize("labels", [{"label": "a"}, {"accept": ["a", "b"], "options": OPTIONS}])
def test_only_accepted_rows_are_labelled(labels, load):
    content = json_lines({"text": answer, **labels, "answer": answer} for answer in ("accept", "reject", "ignore"))
    with pytest.warns(TfmodelsWarning, match="2 rows without a label"):
        corpus = load(content, "a.jsonl")
    assert (corpus.train.texts, corpus.unlabeled) == (["accept"], ["reject", "ignore"])


def test_label_studios_short_form_mixes_one_choice_with_several(load):
    records = [{"text": "x", "topic": "a"}, {"text": "y", "topic": {"choices": ["a", "b"]}}]
    assert load(json.dumps(records), "a.json").train.labels == [("a",), ("a", "b")]
