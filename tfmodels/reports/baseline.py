"""What a user would otherwise try first: TF-IDF and a linear SVM."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

MAX_ROWS = 100_000
"""The most rows that a linear model is fitted on."""

_UNSPACED_WORD_LENGTH = 12
_ACCENTED_SHARE = (
    0.03  # of letters beyond ASCII for each word; such languages tend to inflect, so parts of words do better
)


def baseline_choices(
    texts: Sequence[str], truth: np.ndarray, new_texts: Sequence[str], *, multi_label: bool
) -> tuple[str, np.ndarray]:
    """Fits the baseline to texts and their `[rows, classes]` flags. Returns its name and its flags for `new_texts`."""
    pieces = [piece for text in texts[:2000] for piece in text.split()]
    if sum(map(len, pieces)) > _UNSPACED_WORD_LENGTH * len(pieces):
        name, options = "characters, 1 to 3", {"analyzer": "char", "ngram_range": (1, 3)}
    elif sum(char.isalpha() and not char.isascii() for piece in pieces for char in piece) > _ACCENTED_SHARE * len(
        pieces
    ):
        name, options = "characters, 2 to 5", {"analyzer": "char_wb", "ngram_range": (2, 5)}
    else:
        name, options = "words and pairs", {"token_pattern": r"\w+|[^\w\s]", "ngram_range": (1, 2)}
    vectorizer = TfidfVectorizer(sublinear_tf=True, max_features=200_000, **options)
    kernel, bias = fit_linear(vectorizer.fit_transform(texts), truth, np.ones(len(texts)), multi_label=multi_label)
    margins = vectorizer.transform(new_texts) @ kernel + bias
    chosen = margins > 0 if multi_label else margins.argmax(axis=1)[:, None] == np.arange(truth.shape[1])
    return f"TF-IDF ({name}) and a linear SVM", chosen


def fit_linear(
    features: Any, truth: np.ndarray, weights: np.ndarray, *, multi_label: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the `[features, classes]` kernel and the bias of a linear SVM for each class against the rest."""
    kernel = np.zeros((features.shape[1], truth.shape[1]), np.float32)
    bias = np.where(truth[weights > 0].any(axis=0), 1, -9).astype(
        np.float32
    )  # these stay for a class that all rows have, or none
    # Unweighted, the rare classes of multi-label data would never be selected.
    options = {"C": 0.1, "class_weight": "balanced"} if multi_label else {}
    features, counted = features[weights > 0].astype(np.float64), truth[weights > 0]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        for column in np.flatnonzero(counted.any(axis=0) & ~counted.all(axis=0)):
            svm = LinearSVC(tol=0.01, random_state=0, **options).fit(features, counted[:, column], weights[weights > 0])
            kernel[:, column], bias[column] = svm.coef_[0], svm.intercept_[0]
    return kernel, bias
