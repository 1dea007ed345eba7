import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csgraph

from tfmodels.data import copies
from tfmodels.data.copies import find_copies

WORDS = ["".join(letters) for letters in itertools.product("bcdfghjklmnpqrst", repeat=3)]
FORMS = {
    "ticket numbers": ["[Ticket #{number}] {text}"] * 3,
    "references and dates": ["{text} (ref AB-{number}x, 2024-03-17)", "{text} (ref CD-{number}, 2025-11-02)"],
    "addresses": ["{text} From: jo{number}@example.com", "{text} From: kim.{number}@mail.example.org"],
    "some with a number": ["{text}", "[Ticket #{number}] {text}"],
    "replies": ["{text}", "Re: {text}", "Fwd: Re: {text}"],
    "greetings": ["Hi, {text}", "Hello team, {text}", "Good morning! {text}"],
    "signatures": ["{text}\n\nThanks", "{text}\n\nBest regards,\nThe front desk", "{text}\n\nSent from my phone"],
    "a disclaimer": ["{text}", "{text}\n\nThis message is confidential, and meant only for the person that it names."],
    "markup": ["{text}", "<div><p>{text}</p></div>"],
}


def find_families(texts):
    return find_copies(texts).families


def together(families):
    return families[:, None] == families


@pytest.mark.parametrize("name", FORMS)
def test_the_forms_of_a_question_are_one_family_and_questions_stay_apart(name, sample):
    random, questions = np.random.default_rng(0), sample[0][::2]
    texts = [form.format(text=text, number=random.integers(10**5)) for text in questions for form in FORMS[name]]
    families = find_families(texts).reshape(len(questions), -1)
    assert np.mean(np.ptp(families, axis=1) == 0) > 0.95  # A question of a few common words can be missed.
    assert len(set(families[:, 0])) > 0.98 * len(questions)


def test_a_short_code_that_is_all_a_text_says_tells_it_apart():
    assert len(set(find_families(["error 404", "error 500", "Error  404", "?", "!"]))) == 4


@given(seed=st.integers(0, 2**32 - 1), count=st.integers(0, 60))
def test_the_order_of_the_texts_does_not_matter(seed, count):
    random = np.random.default_rng(seed)
    originals = random.choice(WORDS[:200], (6, 12))
    edited = (np.where(random.random(12) < 0.1, "zzz", originals[n % 6]) for n in range(count))
    texts, order = [" ".join(words) for words in edited], random.permutation(count)
    assert find_families([texts[n] for n in order]).tolist() == find_families(texts)[order].tolist()


def test_the_join_matches_a_comparison_of_all_pairs():
    random = np.random.default_rng(0)
    originals = [random.choice(WORDS, random.integers(6, 30)) for _ in range(150)]
    edited = [
        np.where(random.random(len(words)) < share, random.choice(WORDS, len(words)), words).tolist()
        for words in originals
        for share in (0, 0.1, 0.2)
    ]
    edited = [[*words, "kind", "regards"] for words in dict.fromkeys(map(tuple, edited))]
    shingles = [{*words, *itertools.pairwise(words)} for words in edited]
    common = {shingle for shingle, count in Counter(itertools.chain(*shingles)).items() if count > len(edited) / 20}
    shingles = [each - common for each in shingles]
    jaccard = np.array([[len(one & other) / len(one | other) for other in shingles] for one in shingles])
    expected = together(csgraph.connected_components(jaccard >= copies._LEAST_JACCARD)[1])
    found = together(find_families([" ".join(words) for words in edited]))
    assert 200 < expected.sum() - len(edited) < 800  # Many of the edits are on each side of the limit.
    assert not (found & ~expected).any()
    assert (expected & ~found).sum() <= 0.02 * (expected.sum() - len(edited))
