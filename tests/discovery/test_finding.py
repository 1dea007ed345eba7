import itertools

import numpy as np
import pytest
from sklearn.metrics import normalized_mutual_info_score

from tfmodels import TopicDiscovery
from tfmodels.errors import TfmodelsError, TfmodelsWarning

stand_in = pytest.mark.usefixtures("word_encoder")


def names(texts, labels=None, **options):
    return TopicDiscovery(**options).fit(texts, labels).rows_["name"]


@stand_in
def test_it_chooses_the_number_and_names_each_topic_from_its_texts(inbox):
    texts, subjects = inbox
    found = TopicDiscovery().fit(texts)
    assert found.rows_["name"] == subjects
    assert found.topics_["rows"] == [55, 45, 35, 25]
    assert {"printer", "toner", "tray"} <= set(found.topics_["words"][3].split(", "))
    assert min(found.rows_["confidence"]) > 0.9


@stand_in
def test_a_seed_gives_one_result_in_any_order_of_rows(inbox):
    forwards, backwards = (TopicDiscovery(n_topics=14, random_state=3).fit(inbox[0][::step]) for step in (1, -1))
    assert forwards.topics_ == backwards.topics_
    assert forwards.labels_.tolist() == backwards.labels_[::-1].tolist()
    assert len(set(map(str.casefold, forwards.topics_["name"]))) == 14
    assert len(set(forwards.topics_["broader_topic"])) == 5


@stand_in
def test_texts_beyond_the_sample_join_its_topics(inbox, monkeypatch):
    monkeypatch.setattr("tfmodels.discovery.grouping._SAMPLE", 80)
    monkeypatch.setattr("tfmodels.discovery.clustering._WARD_POINTS", 40)
    assert names(inbox[0], n_topics=4) == inbox[1]


@stand_in
@pytest.mark.parametrize("count", [None, 5])
def test_a_flood_is_one_topic_and_leaves_the_others_alone(inbox, count):
    hosts = ["".join(letters) for letters in itertools.permutations("abcdef")][:500]
    alerts = [f"Backup job {row} has failed on the host {host} with an error" for row, host in enumerate(hosts)]
    found = names(alerts + inbox[0], n_topics=count)
    assert len(set(found[:500]) - set(found[500:])) == len(set(found[:500])) == 1
    assert found[500:] == inbox[1]
    if count is None:
        assert names(alerts + inbox[0], ["alert", *[None] * 659]) == ["alert"] * 500 + inbox[1]


@stand_in
def test_rows_that_fit_nowhere_have_no_topic_and_are_counted(inbox):
    found = TopicDiscovery().fit([*inbox[0], "zebras graze quietly", "", None, "???"])
    assert found.labels_[160:].tolist() == [-1] * 4
    assert found.rows_["name"] == inbox[1] + [""] * 4
    assert [found.topics_[column][-1] for column in ("topic", "name", "rows")] == [-1, "", 4]


@stand_in
def test_names_take_their_rows_and_the_rest_get_topics_of_their_own(inbox):
    known = {"parcel_courier": "", "Money": "invoice, refund or payment", "Holidays": ""}
    renamed = {"Parcel late": "parcel_courier", "Invoice refund": "Money"}
    with pytest.warns(TfmodelsWarning, match="No row fits 'Holidays'"):
        assert names(inbox[0], names=known) == [renamed.get(subject, subject) for subject in inbox[1]]
    with pytest.raises(TfmodelsError, match="3 names and labels, which is more than the 2 topics"):
        names(inbox[0], names=known, n_topics=2)


@stand_in
def test_labelled_rows_keep_their_labels_and_guide_the_others(inbox):
    texts, subjects = inbox
    labels = dict.fromkeys([0, 1, 2, 60, 61, 62], 7.0) | {100: "post"}
    found = names(texts, [labels.get(row, np.nan) for row in range(160)])
    assert found == ["7"] * 100 + ["post"] * 35 + ["Printer jam"] * 25
    assert names(texts, ["open"] * 160) == subjects


@stand_in
def test_a_name_holds_no_address_or_long_number_and_no_markup(inbox):
    texts = [f"<div>jo.smith@example.com 4111 1111 1111 1111 {text}<br></div>" for text in inbox[0]]
    topics = TopicDiscovery().fit(texts).topics_
    assert topics["name"] == list(dict.fromkeys(inbox[1]))
    assert not any(part in "".join(topics["words"]) for part in ("smith", "1111", "div"))
    assert "<div>" not in topics["typical_text"][0]


@stand_in
def test_chinese_topics_are_named_by_whole_words():
    subjects = ["密码", "账户", "登录", "验证"], ["快递", "包裹", "地址", "仓库"]
    texts = ["我的{}和{}，{}呢？".format(*order) for words in subjects for order in itertools.permutations(words, 3)]
    topics = TopicDiscovery(n_topics=2).fit(texts).topics_
    assert {frozenset(words.split(", ")) for words in topics["words"]} == set(map(frozenset, subjects))
    assert all(
        name[:2] in words and name[-2:] in words for name, words in zip(topics["name"], topics["words"], strict=True)
    )


@stand_in
@pytest.mark.parametrize(
    "texts", [["hello"], ["the", "of the"], ["12", "7"], ["disk is full on server one today"] * 30, ["a b", "c d"] * 3]
)
def test_the_smallest_inboxes_get_a_report(texts, tmp_path):
    found = TopicDiscovery().fit(texts)
    assert found.labels_.tolist() == [0] * len(texts)
    assert found.write(tmp_path).stat().st_size > 0


@stand_in
def test_bad_arguments_name_their_cause():
    for message, texts, options in [
        ("hold no words", ["", "?"], {}),
        ("hold no words", [], {}),
        ("topics must be at least 1", ["a"], {"n_topics": 0}),
        ("names is empty", ["a"], {"names": [" "]}),
    ]:
        with pytest.raises(TfmodelsError, match=message):
            names(texts, **options)
    with pytest.warns(TfmodelsWarning, match="only 2 different texts"):
        assert len(set(names(["lost card", "new phone", "Lost card"], n_topics=9))) == 2


@stand_in
def test_a_data_frame_gives_tables_that_pandas_reads(inbox):
    pandas = pytest.importorskip("pandas")
    days = pandas.Timestamp("2024-01-01") + pandas.to_timedelta([*range(135), *range(115, 140)], "D")
    frame = pandas.DataFrame({"name": ["Jo", None] * 80, "created": days, "description": inbox[0]})
    found = TopicDiscovery().fit(frame)
    assert list(pandas.DataFrame(found.rows_)) == [
        "input_name",
        "created",
        "description",
        "topic",
        "name",
        "confidence",
    ]
    assert pandas.DataFrame(found.topics_).set_index("name").trend["Printer jam"] == "new"
    assert pandas.DataFrame(found.counts_).groupby("topic").rows.sum().tolist() == found.topics_["rows"]


@pytest.mark.slow
def test_the_real_encoder_finds_the_samples_classes(sample):
    texts, labels = (column[:200] for column in sample)
    assert normalized_mutual_info_score(labels, TopicDiscovery(n_topics=8).fit_predict(texts)) > 0.65
