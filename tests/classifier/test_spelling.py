import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from tfmodels import TopicClassifier, load
from tfmodels.classifier.spelling import Spelling
from tfmodels.reports.baseline import fit_linear
from tfmodels.text.tokenizer import split_words, to_strings

STEMS = {"card": "płatnoś", "refund": "zwróceni", "login": "hasłow"}


def test_margins_match_scikit_learns_features():
    texts, new = ["zgubiłem kartę kartę", "zwrot a b pieniędzy", "我 的 卡", ""], ["", "kartę zwrot a", "我 的", "q"]
    truth, weights = np.eye(4, dtype=bool), np.ones(4)

    def grams(text):
        return [f" {text} "[start : start + n] for n in (2, 3, 4, 5) for start in range(len(text) + 3 - n) if text]

    vectorizer = TfidfVectorizer(analyzer=grams, sublinear_tf=True)
    kernel, bias = fit_linear(vectorizer.fit_transform(texts), truth, weights, multi_label=False)
    found = Spelling(texts, truth, weights, 99, multi_label=False)(split_words(to_strings(new), 99)[0])
    np.testing.assert_allclose(found, vectorizer.transform(new) @ kernel + bias, atol=0.02)


@pytest.mark.filterwarnings("ignore::tfmodels.errors.TfmodelsWarning")
def test_new_forms_of_accented_words_are_understood_and_explained(tiny, tmp_path):
    rows = [
        (f"proszę {stem}{ending} {number}", label)
        for label, stem in STEMS.items()
        for ending in "aeiu"
        for number in range(9)
    ]
    model = TopicClassifier(topic_level="none", settings=tiny).fit(*zip(*rows, strict=True))
    served, new = load(model.export(tmp_path)), [f"proszę {stem}ami" for stem in STEMS.values()]
    assert served.predict(new).tolist() == list(STEMS)
    assert served.explain(new)["weights"].argmax(axis=1).tolist() == [1, 1, 1]
    np.testing.assert_allclose(served.predict_proba(["", *new])[2:3], served.predict_proba(new[1:2]), atol=1e-5)
