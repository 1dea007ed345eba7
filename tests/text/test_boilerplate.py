import json
import re

import pytest

from tfmodels.settings import TopicSettings
from tfmodels.text.tokenizer import Tokenizer

BANNER = "Notice from IT security: this reached us over the internet. Think before trusting whatever it proposes."
DISCLAIMER = (
    "This communication is confidential and meant solely for its\naddressee. Ref {n}. Kindly destroy stray copies."
)
SIGNATURES = [
    "Kind regards\nBob Quill\nTreasury\nTel: 020 7946 0123\nbob@example.com",
    "Kind regards\nEve Marsh\nPayroll",
    "Sent via Pigeon",
]
FORM = "Requester: user{n}@example.org\nAffected product: app\nDescribe the trouble:\n{text}\nUrgency level: {n}"
ALERT = (
    "Monitor raised incident {n} on host srv{n}. Threshold exceeded for ten minutes.\nAcknowledge within the console."
)
REQUEST = "Please could you unlock the account, as nobody can sign in."


def words(text):
    return re.findall(r"[^\W\d]+", text)


def fitted(texts):
    return Tokenizer.fit(texts, TopicSettings())


@pytest.fixture(scope="module")
def typed(sample):
    return sample[0][::2]


@pytest.mark.parametrize(
    "forms",
    [
        [f"{BANNER}\n\n{{text}}"],
        [f"{{text}}\n\n{DISCLAIMER}", *["{text}"] * 9],
        [f"{{text}}\n\n{signature}" for signature in SIGNATURES],
        [f"<p>{BANNER}</p><p>{{text}}</p><p>{DISCLAIMER}</p>"],
        [FORM, "{text}", "{text}"],
        ["{text}\n本邮件含有保密信息，仅限收件人使用。禁止任何人未经许可传播。"],
    ],
)
def test_what_recurs_around_the_messages_is_left_out(typed, forms):
    texts = [forms[n % len(forms)].format(text=text, n=n) for n, text in enumerate(typed)]
    tokenizer = fitted(texts[:200])
    for text, read in zip(typed[200:], tokenizer.clean(texts[200:]), strict=True):
        assert [word for word in words(read) if word not in ("user", "example", "org", "Ref")] == words(text)
    stored = json.dumps(tokenizer.config)
    assert Tokenizer.from_config(json.loads(stored)) == tokenizer
    assert words(stored) == ["max_tokens", "clean_mail", "true", "boilerplate"]


def test_subjects_stay_in_front_of_a_banner(typed):
    subjects = ["Card problem", "Question About Fees", "help"]
    texts = [f"{subjects[n % 3]} {BANNER}\n{text}" for n, text in enumerate(typed)]
    for n, read in enumerate(fitted(texts).clean(texts)):
        assert words(read) == words(f"{subjects[n % 3]} {typed[n]}")


@pytest.mark.parametrize(
    "form",
    [
        ALERT,
        REQUEST,
        f"Hi team,\n{REQUEST}\nThanks in advance\nName{{letter}} Surname",
        "I would like to have my account unlocked.\n{text}",
        "Bitte entsperren Sie das Konto so bald wie möglich. {text}",
        "{text} {letter} says:\nThe quorum daemon refused an obsolete handshake token.",
    ],
)
def test_alerts_common_requests_and_pasted_errors_stay_while_their_banner_goes(typed, form):
    alike = [form.format(n=n, text=typed[n], letter=chr(97 + n % 26) * (1 + n // 26)) for n in range(60)]
    texts = [f"{BANNER}\n{text}" for text in (*alike, *typed[60:])]
    assert list(map(words, fitted(texts).clean(texts[:60]))) == list(map(words, alike))


def test_a_stock_note_gives_way_to_the_mail_below_it(typed):
    header = "From: Ann <ann@example.org>\nDate: 4 March 2025 09:12\nSubject: Question"
    texts = [f"A visitor has submitted the enquiry form on our website\n{header}\n\n{text}" for text in typed]
    for text, read in zip(typed, fitted(texts).clean(texts), strict=True):
        assert words(read) in (words(text), ["Subject", "Question", *words(text)])


def test_a_number_that_ends_every_text_stays(typed):
    texts = [f"{text}\nInvoice {n}" for n, text in enumerate(typed)]
    assert fitted(texts).clean(texts[:1]) == texts[:1]


def test_a_text_of_nothing_else_keeps_its_boilerplate(typed):
    assert fitted([f"{BANNER}\n{text}" for text in typed]).clean([BANNER]) == [BANNER]


def test_plain_texts_have_none(sample):
    assert fitted(sample[0]) == fitted([]) == fitted([""]) == Tokenizer(1024, clean_mail=True)
    assert not Tokenizer.fit([f"{BANNER}\n{text}" for text in sample[0]], TopicSettings(clean_mail=False)).boilerplate
