"""Which rows a model learned from, and so which may judge it. Only hashes are kept."""

import logging
import os
from collections.abc import Iterable

import numpy as np

from tfmodels.data.corpus import Corpus, Rows
from tfmodels.data.splits import bucket, normalize
from tfmodels.data.wording import counted
from tfmodels.errors import TfmodelsError
from tfmodels.storage import read_arrays, write_arrays

LEARNED_FORMAT = 1

_FILE = "learned.npz"

_log = logging.getLogger(__name__)


def write_learned(corpus: Corpus, folder: str) -> None:
    """Notes, beside a model, the texts and groups of every row of a split corpus but its test rows."""
    texts = map(normalize, [*corpus.train.texts, *corpus.validation.texts, *corpus.unlabeled])
    groups = filter(None, [*(corpus.train.groups or ()), *(corpus.validation.groups or ())])
    hashes = {"texts": np.unique(_hashes(texts)), "groups": np.unique(_hashes(groups))}
    write_arrays(os.path.join(folder, _FILE), {"format_version": LEARNED_FORMAT, **hashes})


def unlearned(test: Rows, candidate: str, blessed: str | None) -> np.ndarray:
    """Returns a flag for each test row: whether it is new to the models that are noted in these folders."""
    own = read_arrays(os.path.join(candidate, _FILE))
    texts = _hashes(map(normalize, test.texts))
    known = np.isin(texts, own["texts"])
    if blessed is not None:
        other = read_arrays(os.path.join(blessed, _FILE))
        # A group that the candidate has too lies on both sides by the user's own split, and favours neither model.
        moved = np.setdiff1d(other["groups"], own["groups"])
        known |= np.isin(texts, other["texts"]) | np.isin(_hashes(test.groups or [""] * len(test)), moved)
    learners = "the model" if blessed is None else "the candidate or the blessed model"
    if known.all():
        raise TfmodelsError(f"The gate has no rows: {learners} learned from every test text. Pass others as --test.")
    if known.any():
        _log.info("The gate leaves out %s that %s learned from.", counted(int(known.sum()), "test row"), learners)
    return ~known


def _hashes(keys: Iterable[str]) -> np.ndarray:
    return np.fromiter(map(bucket, keys), np.float64)
