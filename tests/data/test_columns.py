import pytest

from tfmodels.errors import TfmodelsError, TfmodelsWarning

TICKETS = """\
1001,2024-03-01 09:15 AM,Lost card,I left it on the bus,cards,high,amy
1002,2024-03-01 10:20 AM,Refund,Where has my money gone,billing,low,amy
1003,2024-03-02 11:05 AM,,My card snapped in two,cards,low,raj
1004,2024-03-03 04:40 PM,Charged twice,Please undo one of them,billing,high,raj
"""
JOINED = [
    ("Lost card I left it on the bus", "cards"),
    ("Refund Where has my money gone", "billing"),
    ("My card snapped in two", "cards"),
    ("Charged twice Please undo one of them", "billing"),
]


@pytest.mark.parametrize(
    "header",
    [
        "ticket id,date,subject,body,category,priority,agent",
        "Ticket ID,Created,Ticket Subject,Ticket Description,Ticket Type,Ticket Priority,Assignee",
        "messageId,createdAt,title,messageBody,intentLabel,type,owner",
        ",Datum,Betreff,Nachricht,Kategorie,Priorität,Bearbeiter",
    ],
)
def test_a_help_desk_export_needs_no_flags(header, pairs):
    assert pairs(f"{header}\n{TICKETS}") == JOINED


def test_columns_by_name_in_any_case_or_by_number(load):
    options = {"text_columns": ("4", "SUBJECT"), "label_column": "Priority", "id_column": "1", "group_column": "agent"}
    rows = load("id,date,subject,body,category,priority,agent\n" + TICKETS, **options).train
    assert rows.texts[0] == "I left it on the bus Lost card"
    assert rows.labels == [("high",), ("low",), ("low",), ("high",)]
    assert rows.ids == ["1001", "1002", "1003", "1004"]
    assert rows.groups == ["amy", "amy", "raj", "raj"]


def test_numbers_settle_a_file_without_a_header(pairs):
    assert pairs(TICKETS, text_columns=("3", "4"), label_column="5") == JOINED


def test_a_flag_finds_a_header_that_looks_like_data(pairs):
    content = "What went wrong?,Who should fix it?\nmy card is lost,cards\nno refund yet,billing\n"
    assert len(pairs(content, text_columns=("what went wrong?",))) == 2


def test_ids_are_row_numbers_unless_asked_for(load):
    assert load("id,text,label\n7,a b,x\n8,c d,y\n").train.ids == ["0", "1"]
    with pytest.warns(TfmodelsWarning, match="blank or repeated in 1 row"):
        load("id,text,label\n7,a b,x\n7,c d,y\n", id_column="id")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("id,date,topic,body,category,priority,agent\n" + TICKETS, {}, "'topic', 'category'. .*--label-column"),
        ("id,date,subject,body,area,urgency,agent\n" + TICKETS, {}, "'area', 'urgency'. .*--label-column"),
        ("a,b,label\none two three,four five six,x\n", {}, "the text: 'a', 'b'. .*--text-column"),
        ("text,text,label\na,b,x\n", {}, "--text-column"),
        ("text,text,label\na,b,x\n", {"id_column": "text"}, "a number: 1 or 2"),
        ("text,label\na,x\n", {"label_column": "intent"}, "no column 'intent'. Give --label-column one of 'text', 'la"),
        ("text,label\na,x\n", {"text_columns": ("0",)}, "number from 1"),
        ("text,label\na,x\n", {"text_columns": ("1",), "label_column": "text"}, "the same column"),
        ("id,text\n1,a\n2,b\n", {}, "no column that looks like labels"),
        ("text,label\na,\nb,\n", {}, "label column is blank"),
        ("text,label\n,x\n,y\n", {}, "has no text"),
        ("label\nx\ny\n", {}, "no column that looks like labels"),
    ],
)
def test_unclear_columns_get_the_cause_and_the_flag(content, options, message, load):
    with pytest.raises(TfmodelsError, match=message):
        load(content, **options)


def test_a_described_label_is_not_the_text(pairs):
    assert pairs("label_text,label,review\ngood,1,loved it all\nbad,0,so dull\n")[0] == ("loved it all", "1")


def test_a_class_index_is_no_row_id(pairs):
    assert pairs("Class Index,Description\n3,rates rise again\n1,team wins cup\n")[0] == ("rates rise again", "3")


def test_a_file_sorted_by_label_is_judged_as_a_whole(load):
    corpus = load("".join(f"app,this is row {i},{'ab'[i // 3000]}\n" for i in range(6000)))
    assert (len(corpus.train), corpus.train.labels[-1]) == (6000, ("b",))


@pytest.mark.parametrize(
    ("header", "labelled"), [("id,text,category", True), ("id,text,author", False), ("id,text,type", False)]
)
def test_optional_labels_must_be_evident(header, labelled, load):
    corpus = load(header + "".join(f"\n{i},text {i},{'ab'[i % 2]}" for i in range(8)), labels="optional")
    assert corpus.train.classes == (["a", "b"] if labelled else [])


def test_weights(load):
    assert load("text;label;w\na;x;2\nb;y;0,5\n", weight_column="w").train.weights == [2.0, 0.5]


@pytest.mark.parametrize("weight", ["-1", "nan", "inf", "heavy", "", "1,000"])
def test_a_bad_weight_names_its_row(weight, load):
    with pytest.raises(TfmodelsError, match="data row 2: the weight must be a number"):
        load(f"text;label;w\na;x;2\nb;y;{weight}\n", weight_column="w")


def export(**columns):
    """Returns a table of 24 rows, each column going round its values, with {} for the row's number."""
    rows = ([str(values[i % len(values)]).format(i) for values in columns.values()] for i in range(24))
    return "\n".join(map(",".join, [columns, *rows]))


PROSE = ["my card number {} never came"]
SPARSE = ["", "", "", "", "", "veteran", "", "", "", "", "", "student"]


@pytest.mark.parametrize("name", ["Tags", "Labels", "category"])
def test_a_mostly_blank_column_does_not_become_the_label_by_its_name(name, load):
    with pytest.raises(TfmodelsError, match="--label-column") as raised:
        load(export(Product=["card", "loan"], Issue=["late", "lost", "fee"], narrative=PROSE, **{name: SPARSE}))
    assert str(raised.value).splitlines()[1:-1] == [
        "  'Product': 0% blank; 'card', 'loan'",
        "  'Issue': 0% blank; 'late', 'lost', 'fee'",
        f"  '{name}': 83% blank; 'veteran', 'student'",
    ]


@pytest.mark.parametrize(
    "columns",
    [
        {"text": PROSE, "type": ["ticket"], "area": ["card", "loan"]},
        {"text": PROSE, "reason": ["it was late by {} days again"], "area": ["card", "loan"]},
        {"problem": PROSE, "Comments": ["", "", "thanks a lot for {}"], "label": ["a", "b"]},
        {"text": PROSE, "Tags": SPARSE, "Status": ["open", "closed"]},
        {"text": PROSE, "category": ["card", "loan"], "team": ["north", "south"]},
    ],
)
def test_a_name_needs_contents_that_fit(columns, load):
    with pytest.raises(TfmodelsError, match="Cannot tell which column"):
        load(export(**columns))


def test_partly_filled_columns_that_have_no_rival_are_used(load):
    corpus = load(export(text=PROSE, channel=["mail", "chat"], label=SPARSE), labels="optional")
    assert corpus.train.labels[5] == ("veteran",)
    assert load(export(id=["{}"], text=PROSE, category=SPARSE), labels="optional").train.labels[5] == ("veteran",)
    with pytest.warns(TfmodelsWarning, match="16 of 24 rows have no text"):
        corpus = load(export(narrative=["", "", *PROSE], Issue=["it came too late"], label=["a", "b"]))
    assert corpus.train.texts[:2] == ["my card number 2 never came", "my card number 5 never came"]


@pytest.mark.parametrize("summary", ["short_description", "Short description", "Summary"])
def test_a_summary_is_joined_to_a_body_that_is_often_blank(summary, load):
    corpus = load(export(number=["INC{}"], **{summary: PROSE}, description=["Try {} now", "", ""], category="ab"))
    assert corpus.train.texts[:2] == ["my card number 0 never came Try 0 now", "my card number 1 never came"]
    assert (corpus.columns["text"], corpus.columns["joined_with"]) == ([summary, "description"], " ")


@pytest.mark.parametrize("columns", [{"spam": "01", "project": "1"}, {"target": "01", "seen": "001"}])
def test_one_column_of_zeros_and_ones_is_two_classes(columns, load):
    assert load(export(text=PROSE, **columns)).train.labels[:2] == [("0",), ("1",)]


def test_kept_columns_arrive_as_strings_and_may_also_be_the_label(load):
    content = '{"text": "a b", "label": "x", "year": 2024}\n{"text": "c d", "label": "y"}'
    corpus = load(content, "a.jsonl", keep_columns=("YEAR", "label"))
    assert corpus.train.kept == [{"year": "2024", "label": "x"}, {"year": "", "label": "y"}]
    assert (corpus.train.labels, corpus.columns["kept"]) == ([("x",), ("y",)], ["year", "label"])


NEVER_LABELS = {
    "Caller": ["ann", "bo"],
    "Assigned to": ["ann", "bo"],
    "Bearbeiter": ["Vorname Nachname", "Nachname, Zweiter"],
    "username": ["ann", "bo"],
    "Vorgang": ["HD-1", "HD-2"],
    "Von": ["a@example.org", "b@example.org"],
    "account_id": [7, 8],
    "Kunde": [100234, 100235],
    "Eingang": ["01.03.2024", "02.03.2024"],
    "Anhang": ["march.csv", "april.csv"],
    "Status Category": ["Offen", "Fertig"],
    "Phase": ["To Do", "In Progress", "Done"],
    "predicted_label": ["card", "loan"],
}


@pytest.mark.parametrize("name", NEVER_LABELS)
def test_people_ids_dates_files_states_and_guesses_are_no_labels(name, load):
    column = {name: [f'"{value}"' for value in NEVER_LABELS[name]]}
    with pytest.raises(TfmodelsError, match=r"no column that looks like labels.*\n.*tfmodels discover --data"):
        load(export(text=PROSE, **column))
    with pytest.raises(TfmodelsError, match=r"holds the label: 'area', 'size'\. "):
        load(export(text=PROSE, **column, area=["card", "loan"], size=["big", "small"]))
    assert len(load(export(text=PROSE, **column), label_column=name).train.classes) > 1


def test_how_a_ticket_came_is_offered_and_not_taken(load):
    with pytest.raises(TfmodelsError, match=r"no column that looks like labels.* such as 'Contact type', 'Priority'"):
        load(export(text=PROSE, **{"Contact type": ["Phone", "Email"]}, Priority=["1", "2"]))


@pytest.mark.parametrize("other", [{"id": ["{}"]}, {"Issue Type": ["bug", "task"]}])
def test_what_may_be_first_names_or_teams_is_asked_about(other, load):
    with pytest.raises(TfmodelsError, match=r"holds the label: .*'Handler'"):
        load(export(**other, text=PROSE, Handler=["Ann", "Bo"]))


def test_columns_of_marks_may_have_any_name(load):
    assert load(export(text=PROSE, spam="01", status="011", type="0111")).train.labels[1] == ("spam", "status", "type")


def test_classes_may_be_written_as_names_are(load):
    assert load(export(text=PROSE, Thema=["Card Delivery", "Account Number"])).train.labels[0] == ("Card Delivery",)


@pytest.mark.parametrize("stock", [["html", "plain"], ["Please describe your problem here"]])
def test_a_few_repeated_values_are_no_text(stock, load):
    assert load(export(problem=PROSE, description=stock, label="ab")).columns["text"] == ["problem"]
    assert load(export(title=stock, description=PROSE, label="ab")).columns["text"] == ["description"]


def test_a_subject_is_known_by_its_shape(load):
    columns = {"Oggetto": ["carta mai arrivata {}"], "Testo": ["la mia carta {} non è mai arrivata"], "label": "ab"}
    assert load(export(**columns, Risposta=["la mandiamo ancora {}"])).columns["text"] == ["Oggetto", "Testo"]
