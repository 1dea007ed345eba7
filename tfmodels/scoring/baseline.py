"""What a user would otherwise try first: TF-IDF and a linear SVM."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from tfmodels.linear.svm import fit_svm
from tfmodels.scoring.metrics import row_blocks
from tfmodels.system.progress import with_progress
from tfmodels.system.sequences import batches

_MOST_WEIGHTS = 20_000_000  # beyond that, a term keeps only those of its strongest classes
_CHARACTERS_AT_ONCE = 3_000_000  # The terms are those of the first block, since each costs a Python object.
_COLUMN_WEIGHT = 0.5
_UNSPACED_WORD_LENGTH = 12
# Of letters beyond ASCII for each word. Such languages tend to inflect, so parts of words do better.
_ACCENTED_SHARE = 0.03


def baseline_choices(
    texts: Sequence[str],
    truth: Any,
    new_texts: Sequence[str],
    columns: tuple[Any, Any] | None = None,
    *,
    multi_label: bool,
) -> tuple[str, Any]:
    """Fits the baseline to texts and their `[rows, classes]` flags. Returns its name and its flags for `new_texts`.

    `columns` are the one-hot features of both.
    """
    pieces = [piece for text in texts[:2000] for piece in text.split()]
    accented = sum(char.isalpha() and not char.isascii() for piece in pieces for char in piece)
    if sum(map(len, pieces)) > _UNSPACED_WORD_LENGTH * len(pieces):
        name, reading = "characters, 1 to 3", {"analyzer": "char", "ngram_range": (1, 3)}
    elif accented > _ACCENTED_SHARE * len(pieces):
        name, reading = "characters, 2 to 5", {"analyzer": "char_wb", "ngram_range": (2, 5)}
    else:
        name, reading = "words and pairs", {"token_pattern": r"\w+|[^\w\s]", "ngram_range": (1, 2)}
    vectorizer = TfidfVectorizer(sublinear_tf=True, max_features=200_000, dtype=np.float32, **reading)
    # Unweighted, the rare classes of multi-label data would never be selected.
    options: dict[str, Any] = {"cost": 0.1, "balanced": True} if multi_label else {}
    blocks = batches(with_progress(texts, "Baseline", "text"), _CHARACTERS_AT_ONCE)
    features = sparse.vstack([vectorizer.fit_transform(next(blocks)), *map(vectorizer.transform, blocks)], "csr")
    new = sparse.vstack(list(map(vectorizer.transform, batches(new_texts, _CHARACTERS_AT_ONCE))), "csr")
    if columns:
        features, new = (
            sparse.hstack([x, _COLUMN_WEIGHT * y], "csr") for x, y in zip((features, new), columns, strict=True)
        )
    keep = None if features.shape[1] * truth.shape[1] <= _MOST_WEIGHTS else 32
    svm = fit_svm(features, truth, keep=keep, **options)
    chosen = []
    for block in row_blocks(len(new_texts), truth.shape[1]):
        margins = svm.margins(new[block])
        flags = margins > 0 if multi_label else margins.argmax(axis=1)[:, None] == np.arange(truth.shape[1])
        chosen.append(sparse.csr_array(flags))
    return f"TF-IDF ({name}){', the same columns' * bool(columns)} and a linear SVM", sparse.vstack(chosen)
