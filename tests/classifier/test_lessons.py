from types import SimpleNamespace

import numpy as np
import pytest

from tfmodels.classifier import lessons
from tfmodels.data.corpus import Corpus, Part, Rows
from tfmodels.settings import ClassifierSettings
from tfmodels.topics.dataset import fit_preprocessor

TEXTS = [" ".join(f"{letter}{place}" for place in range(12)) for letter in "abcd"]
ENCODED = SimpleNamespace(embed=lambda texts: np.array([[len(text)] for text in texts]))


@pytest.fixture(scope="module")
def prepared():
    corpus = Corpus.of("rows", Rows([*TEXTS, "a0"], [("x",), ("y",)] * 2 + [("x",)]), unlabeled=Rows(["b0 c0"]))
    return fit_preprocessor(corpus, ClassifierSettings(topic_level="none"))


def test_a_fit_gets_the_unlabelled_texts_and_phrases_of_its_own_rows_only(prepared):
    made, words = lessons.Lessons.make(prepared, ENCODED, 0), prepared.preprocessor.vocabulary.words
    own = made.of_rows(prepared.corpus.numbers(Part.TRAIN)[1:2])
    unlabelled, *phrases = ([words[word] for word in ids] for ids in own.documents)
    assert (len(made.sources), unlabelled) == (15, ["b0", "c0"])
    assert phrases
    assert all(4 <= len(phrase) <= 8 and sum(word[0] != "b" for word in phrase) <= 1 for phrase in phrases)
    assert own.embeddings[:, 0].tolist() == [len(" ".join(text)) for text in (unlabelled, *phrases)]


def test_many_labels_need_none(prepared, monkeypatch):
    assert lessons.needs_lessons(prepared)
    monkeypatch.setattr(lessons, "_MOST_TOKENS", 48)
    assert not lessons.needs_lessons(prepared)
