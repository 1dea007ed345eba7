import csv
import io
import random

import numpy as np
import pytest

from tfmodels import load, predict, train
from tfmodels.data.corpus import Corpus, Rows
from tfmodels.errors import TfmodelsWarning
from tfmodels.settings import make_settings
from tfmodels.topics.dataset import fit_preprocessor


def fit(texts, **values):
    """Returns the words that the model knows, and what is shown of its topics."""
    settings = make_settings({"model": "btm", "topics": 2, "topic_sweeps": 30, **values})
    fitted = fit_preprocessor(Corpus.of("texts", Rows(texts)), settings).preprocessor
    return {fitted.vocabulary.words[word] for word in np.flatnonzero(fitted.topic_model.known)}, fitted.topics


def sentences(frames, *subjects):
    chance = random.Random(0)
    return [chance.choice(frames).format(*chance.sample(subject, 2)) for subject in subjects for _ in range(60)]


def assert_topics(shown, *subjects):
    leading = {frozenset(words[: len(subjects[0])]) for words in shown["top_words"]}
    assert leading == set(map(frozenset, subjects))


@pytest.mark.parametrize(
    "frame",
    [
        '<html><head><style>p {{margin: 0}}</style></head><body><div dir="ltr">{}<br><br>&nbsp;</div></body></html>',
        "{} https://help.example.com/tickets/view?id=4711&source=card-form",
        "www.example.com/a_b\n{}\n(jo.doe@mail.example.org)",
    ],
)
def test_markup_and_addresses_leave_the_topics_as_they_were(frame, sample, monkeypatch):
    monkeypatch.setattr("tfmodels.topics.dataset.shuffled", lambda rows, numbers, seed: numbers)
    texts = sample[0][:200]
    (plain_words, plain), (words, shown) = fit(texts, topics=4), fit([frame.format(text) for text in texts], topics=4)
    assert {"card", "refund"} <= words
    assert not words & {"the", "my", "i", "t", "?", "br", "div", "https", "example", "doe"}
    assert words == plain_words
    assert list(map(set, shown["top_words"])) == list(map(set, plain["top_words"]))  # Ties may swap.
    assert shown["coherence"] == pytest.approx(plain["coherence"])


def test_german_with_redactions_shows_content_words():
    frames = ["Es ist so, dass die {} und das {} am XX/XX/19 nicht da sind.", "Ich habe XXXX mit der {} für die {}."]
    subjects = ["rechnung", "gebühr", "betrag"], ["paket", "lieferung", "adresse"]
    words, shown = fit(sentences(frames, *subjects))
    assert words == {*subjects[0], *subjects[1]}
    assert_topics(shown, *subjects)


@pytest.mark.parametrize(
    ("frames", "subjects"),
    [
        (["我的{}和{}呢？", "这个{}不是{}吗"], (["密码", "账户", "登录"], ["快递", "包裹", "地址"])),
        (["{}と{}がありません。", "この{}は{}ですか"], (["パスワード", "ログイン", "認証"], ["荷物", "配送", "住所"])),
    ],
)
def test_chinese_and_japanese_topics_show_words(frames, subjects):
    _, shown = fit(sentences(frames, *subjects))
    assert_topics(shown, *subjects)
    assert len(shown["coherence"]) == 2


def test_characters_that_form_no_word_are_still_shown():
    assert sorted(fit(["猫 , 狗", "狗 , 猫"], topics=1)[1]["top_words"][0]) == ["狗", "猫"]


def test_users_add_stop_words_in_any_case_and_of_several_tokens():
    # A word must be in two texts, between different neighbours.
    mails = ["ACME sent the e-mail about a card", "a e-mail card about acme the sent", "the mail lost", "lost mail"]
    words, _ = fit([*mails, "客服 服务", "务服 客服", "e"], stop_words="Acme,e-mail,客服,unseen", drop_stop_words=False)
    assert words == {"sent", "the", "about", "a", "card", "lost", "mail", "服", "务", "e"}
    assert "e" not in fit(mails, stop_words="e-mail", drop_stop_words=False)[0]


def test_a_corpus_of_nothing_but_stop_words_and_addresses_is_still_modelled():
    assert fit(["the of and", "and of the"])[0] == {"the", "of", "and"}
    with pytest.warns(TfmodelsWarning, match="topics say nothing"):
        assert fit(["https://example.com", "https://example.com/help"])[0] == {""}


def test_the_commands_show_topics_by_their_words(sample, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with open("rows.csv", "w", newline="") as file:
        csv.writer(file).writerows([("text", "topic"), *zip(sample[0][:100], sample[1], strict=False)])
    assert train.main(["--data", "rows.csv", "--model", "btm", "--topics", "3", "--export-dir", "model"]) == 0
    printed, model = capsys.readouterr().out.splitlines(), load("model")
    leading = model.transform(sample[0][:100]).argmax(axis=1)
    for number, words in enumerate(model.top_words_):
        assert ["Topic", str(number), f"{np.mean(leading == number):.1%}", *words] in map(str.split, printed)
    assert all(stage in next(line for line in printed if line.startswith("Time")) for stage in ("export", "gate"))
    page = next(tmp_path.glob("runs/*/report.html")).read_text()
    assert page.index('id="topics"') < page.index('id="scores"')
    assert 'class="scroll"' not in page

    assert predict.main(["model", "--input", "rows.csv", "--format", "csv"]) == 0
    header, *rows = csv.reader(io.StringIO(capsys.readouterr().out))
    assert header == ["text", "topic", "topic_0", "topic_1", "topic_2", "truncated", "leading_topic", "leading_words"]
    assert [row[-2:] for row in rows] == [[str(topic), " ".join(model.top_words_[topic])] for topic in leading]
