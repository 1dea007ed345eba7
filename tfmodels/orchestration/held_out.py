"""Keeping the rows that a model learned from out of the gate."""

import logging
import os

import numpy as np

from tfmodels.data.corpus import Corpus, Rows
from tfmodels.data.wording import counted
from tfmodels.errors import TfmodelsError
from tfmodels.storage import read_arrays, write_bytes
from tfmodels.upkeep.learned import Learned, new_to_both

_FILE = "learned.npz"

_log = logging.getLogger(__name__)


def write_learned(corpus: Corpus, folder: str) -> None:
    """Notes, beside a model of any kind, the rows of a split corpus that it learned from."""
    write_bytes(os.path.join(folder, _FILE), Learned.of(corpus).to_bytes())


def unlearned(test: Rows, candidate: str, blessed: str | None) -> np.ndarray:
    """Returns a flag for each test row: whether it is new to the models that are noted in these folders."""
    new = new_to_both(test, _read(candidate), None if blessed is None else _read(blessed))
    learners = "the model" if blessed is None else "the candidate or the blessed model"
    if not new.any():
        raise TfmodelsError(f"The gate has no rows: {learners} learned from every test text. Pass others as --test.")
    if not new.all():
        _log.info("The gate leaves out %s that %s learned from.", counted(int((~new).sum()), "test row"), learners)
    return new


def _read(folder: str) -> Learned:
    return Learned.from_arrays(read_arrays(os.path.join(folder, _FILE)))
