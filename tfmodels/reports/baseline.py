"""What a user would otherwise try first: TF-IDF and a linear SVM."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from tfmodels.metrics import row_blocks
from tfmodels.svm import fit_svm

MAX_ROWS = 100_000
"""The most rows that a linear model is fitted on."""

_MOST_WEIGHTS = 20_000_000  # beyond that, a term keeps only those of its strongest classes
_UNSPACED_WORD_LENGTH = 12
_ACCENTED_SHARE = (
    0.03  # of letters beyond ASCII for each word; such languages tend to inflect, so parts of words do better
)


def baseline_choices(
    texts: Sequence[str], truth: Any, new_texts: Sequence[str], *, multi_label: bool
) -> tuple[str, Any]:
    """Fits the baseline to texts and their `[rows, classes]` flags. Returns its name and its flags for `new_texts`."""
    pieces = [piece for text in texts[:2000] for piece in text.split()]
    if sum(map(len, pieces)) > _UNSPACED_WORD_LENGTH * len(pieces):
        name, reading = "characters, 1 to 3", {"analyzer": "char", "ngram_range": (1, 3)}
    elif sum(char.isalpha() and not char.isascii() for piece in pieces for char in piece) > _ACCENTED_SHARE * len(
        pieces
    ):
        name, reading = "characters, 2 to 5", {"analyzer": "char_wb", "ngram_range": (2, 5)}
    else:
        name, reading = "words and pairs", {"token_pattern": r"\w+|[^\w\s]", "ngram_range": (1, 2)}
    vectorizer = TfidfVectorizer(sublinear_tf=True, max_features=200_000, **reading)
    # Unweighted, the rare classes of multi-label data would never be selected.
    options: dict[str, Any] = {"cost": 0.1, "balanced": True} if multi_label else {}
    features = vectorizer.fit_transform(texts)
    keep = None if features.shape[1] * truth.shape[1] <= _MOST_WEIGHTS else 32
    svm = fit_svm(features, truth, keep=keep, **options)
    features, chosen = vectorizer.transform(new_texts), []
    for block in row_blocks(len(new_texts), truth.shape[1]):
        margins = svm.margins(features[block])
        flags = margins > 0 if multi_label else margins.argmax(axis=1)[:, None] == np.arange(truth.shape[1])
        chosen.append(sparse.csr_array(flags))
    return f"TF-IDF ({name}) and a linear SVM", sparse.vstack(chosen)
