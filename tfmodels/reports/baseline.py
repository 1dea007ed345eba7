"""What a user would otherwise try first: TF-IDF and a linear SVM."""

import warnings
from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC

_UNSPACED_WORD_LENGTH = 12


def baseline_choices(
    texts: Sequence[str], truth: np.ndarray, new_texts: Sequence[str], *, multi_label: bool
) -> tuple[str, np.ndarray]:
    """Fits the baseline to texts and their `[rows, classes]` flags. Returns its name and its flags for `new_texts`."""
    pieces = [piece for text in texts[:2000] for piece in text.split()]
    if sum(map(len, pieces)) > _UNSPACED_WORD_LENGTH * len(pieces):
        name, options = "characters, 1 to 3", {"analyzer": "char", "ngram_range": (1, 3)}
    else:
        name, options = "words and pairs", {"token_pattern": r"\w+|[^\w\s]", "ngram_range": (1, 2)}
    vectorizer = TfidfVectorizer(sublinear_tf=True, max_features=200_000, **options)
    features, new_features = vectorizer.fit_transform(texts), vectorizer.transform(new_texts)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # of slow convergence, or a class with no rows
        if multi_label:  # unweighted, rare classes would never be selected
            each = OneVsRestClassifier(LinearSVC(C=0.1, class_weight="balanced", tol=0.01, random_state=0))
            chosen = each.fit(features, truth).predict(new_features).astype(bool)
        else:
            best = LinearSVC(tol=0.01, random_state=0).fit(features, truth.argmax(axis=1)).predict(new_features)
            chosen = best[:, None] == np.arange(truth.shape[1])
    return f"TF-IDF ({name}) and a linear SVM", chosen
