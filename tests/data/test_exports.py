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


def argilla(text, label):
    answers = [{"value": label, "user_id": user} for user in "ab"]
    return {"fields": {"text": text}, "suggestions": {"topic": {"value": "guessed"}}, "responses": {"topic": answers}}


def flat_argilla(text, label):
    answers = {"topic.responses": [label, "unsure"], "topic.responses.status": ["submitted", "draft"]}
    return {"text": text, "topic.suggestion": "guessed", "topic.responses.users": ["a", "b"], **answers}


def jira(text, label):
    first, rest = text.split(" ", 1)
    runs = [{"type": "text", "text": rest[:3]}, {"type": "text", "text": rest[3:], "marks": [{"type": "strong"}]}]
    description = {"type": "doc", "version": 1, "content": [{"type": "paragraph", "content": runs}]}
    kind = {"name": "Task", "description": "A piece of work to do."}
    return {"fields": {"summary": first, "issuetype": kind, "description": description, "labels": [label]}}


def survey(*headers):
    rows = (f"1143{i},2025-03-0{i} 10:00:00,{text},{label}" for i, (text, label) in enumerate(ROWS, 1))
    return "\n".join([*headers, *rows])


OPTIONS = [{"id": "card", "text": "card"}, {"id": "no", "text": "no"}]
RASA = """\
version: "3.1"
nlu:
- intent: card
  examples: |
    - my [card]{"entity": "product"} is lost
    # - removed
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
    "doccano.txt": '"__label__card my card is lost "\n__label__card card to Paris please __comment__ask, or not\n'
    "__label__no why this fee now \n",
    "argilla.json": json.dumps([argilla(*row) for row in ROWS]),
    "argilla-flat.jsonl": json_lines(flat_argilla(*row) for row in ROWS),
    "argilla-1.jsonl": json_lines(
        {"text": a, "label": [{"user_id": "a", "value": b, "status": "submitted"}] * 2, "label-suggestion": "guessed"}
        for a, b in ROWS
    ),
    "jira-cloud.json": json.dumps({"issues": [jira(*row) for row in ROWS]}),
    "qualtrics.csv": survey("ResponseId,StartDate,Q1,Q2", "Response ID,Start Date,What is wrong?,Which area?"),
    "qualtrics-json.csv": survey("V1,V2,Q1,Q2", "Id,Start,What is wrong?,Area", ",".join(['"{""ImportId"":1}"'] * 4)),
    "surveymonkey.csv": survey("Respondent ID,Start Date,What is wrong?,Which area?", ",,Open-Ended Response,Response"),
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


def test_a_taxonomy_names_classes_by_their_path(load):
    paths = [[["Cards", "lost"]], [["Fees"]]]
    results = [{"result": [{"from_name": "area", "value": {"taxonomy": path}}]} for path in paths]
    cells = (json.dumps([{"taxonomy": path}]).replace('"', '""') for path in paths)
    for content in (
        json.dumps([task("hi there", result) for result in results]),
        json.dumps([{"text": "hi there", "area": [{"taxonomy": path}]} for path in paths]),
        "text,topic\n" + "".join(f'hi there,"{cell}"\n' for cell in cells),
    ):
        assert load(content, "export").train.labels == [("Cards / lost",), ("Fees",)]


def test_a_reject_of_the_only_label_is_the_other_class(load):
    content = json_lines({"text": word, "label": "CARD", "answer": word} for word in ("accept", "reject", "ignore"))
    assert load(content, "a.jsonl").rows.labels == [("CARD",), ("not CARD",), ()]


def test_doccanos_labels_may_have_spaces(pairs):
    rows = [
        (f"{word} it\nagain", label) for label in ("card declined", "card delivery", "fees") for word in ("See", "try")
    ]
    with pytest.warns(TfmodelsWarning, match="labels seem to have spaces"):
        assert pairs("".join(f'"__label__{label} {text} "\n' for text, label in rows), "a.txt") == rows


def test_only_annotations_that_stand_and_agree_are_labels(load):
    first, second = annotation(intent=["a", "b"]), annotation(intent=["b"])
    tasks = [
        task("agreed", first, annotation(intent=["b", "a"])),
        task("skipped once", annotation(True, intent=["a"]), second),
        task("disputed", first, second),
        task("untouched"),
    ]
    with pytest.warns(TfmodelsWarning, match="disagree in 1 row"):
        corpus = load(json.dumps(tasks), "a.json")
    assert (corpus.train.labels, corpus.unlabeled.texts) == ([("a", "b"), ("b",)], ["disputed", "untouched"])


def test_a_path_chooses_among_a_tasks_questions(load):
    content = json.dumps([task("hi", annotation(intent=["card"], mood=["calm"]))])
    for flags in ({}, {"label_column": "annotations"}):
        with pytest.raises(TfmodelsError, match=r"'annotations\.result\.mood\.value\.choices'"):
            load(content, "a.json", **flags)
    assert load(content, "a.json", label_column="annotations.mood.choices").train.labels == [("calm",)]


def test_a_path_gives_text_and_leaves_the_cells_alone(write):
    record = {"id": 1, "comments": [{"body": "hello"}, {"body": "again"}]}
    path = write(json_lines([record] * 2), "a.jsonl")
    columns, rows = stream_texts(path, FileOptions(text_columns=("comments.body",)))
    assert (columns, next(rows)) == (list(record), ("hello again", list(record.values())))


@pytest.mark.parametrize("labels", [{"label": "{}"}, {"accept": ["a", "b"], "options": OPTIONS}])
def test_only_accepted_rows_are_labelled(labels, load, caplog):
    records = (json.dumps({"text": word, **labels, "answer": word}) for word in ("accept", "reject", "ignore"))
    content = "\n".join(record.replace("{}", str(number)) for number, record in enumerate(records))
    corpus = load(content, "a.jsonl")
    assert "2 training rows without a label" in caplog.text
    assert (corpus.train.texts, corpus.unlabeled.texts) == (["accept"], ["reject", "ignore"])


@pytest.mark.parametrize(("first", "labels"), [(["a", "b"], [("a", "b"), ("b",), ()]), (["a"], [("a",), ("b",)])])
def test_accepting_no_label_is_an_answer_only_where_several_may_apply(first, labels, load):
    chosen = {"one": first, "two": ["b"], "three": []}
    records = (
        {"text": text, "accept": names, "options": OPTIONS, "answer": "accept"} for text, names in chosen.items()
    )
    assert load(json_lines(records), "a.jsonl").train.labels == labels


def test_label_studios_short_form_mixes_one_choice_with_several(load):
    records = [{"text": "x", "topic": "a"}, {"text": "y", "topic": {"choices": ["a", "b"]}}]
    assert load(json.dumps(records), "a.json").train.labels == [("a",), ("a", "b")]
