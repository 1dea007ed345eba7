"""Which rows a model learned from, and so which may judge it. Only hashes are kept."""

import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tfmodels.data.corpus import Corpus, Rows
from tfmodels.data.splits import bucket, normalize
from tfmodels.errors import TfmodelsError
from tfmodels.exports.loading import ServedModel

LEARNED_FORMAT = 1
LEARNED_FILE = "assets.extra/learned.npz"


@dataclass(frozen=True)
class Learned:
    """Sorted hashes of every row of a split corpus but its test rows.

    Attributes:
        texts: Those of the normalised training, validation and unlabelled texts.
        trained: A flag for each of `texts`: whether the weights were fitted to its label.
        groups: Those of the groups.
    """

    texts: np.ndarray
    trained: np.ndarray
    groups: np.ndarray

    @classmethod
    def of(cls, corpus: Corpus, *, trained_on_validation: bool = False) -> "Learned":
        """Notes the rows of a corpus that has been split."""
        every = text_hashes([*corpus.train.texts, *corpus.validation.texts, *corpus.unlabeled])
        trained = every[: len(corpus.train) + (len(corpus.validation) if trained_on_validation else 0)]
        groups = filter(None, [*(corpus.train.groups or ()), *(corpus.validation.groups or ())])
        return cls(texts := np.unique(every), np.isin(texts, trained), np.unique(_hashes(groups)))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Learned":
        """Reads what `to_bytes` wrote. The first release's pipelines stored no `trained`."""
        if arrays["format_version"] > LEARNED_FORMAT:
            raise TfmodelsError("The model's list of learned rows was written by a newer tfmodels. Upgrade it.")
        return cls(arrays["texts"], arrays.get("trained", np.ones(len(arrays["texts"]), bool)), arrays["groups"])

    @classmethod
    def read(cls, model: ServedModel) -> "Learned | None":
        """Returns what an export has noted, or None if it is too old to have."""
        if LEARNED_FILE not in model.metadata["files"]:
            return None
        with np.load(model.folder / LEARNED_FILE, allow_pickle=False) as arrays:
            return cls.from_arrays(arrays)

    def to_bytes(self) -> bytes:
        """Returns an .npz file."""
        buffer = io.BytesIO()
        np.savez(buffer, format_version=LEARNED_FORMAT, **vars(self))
        return buffer.getvalue()

    def saw(self, texts: Sequence[str]) -> np.ndarray:
        """Returns a flag for each text: whether training read it at all."""
        return np.isin(text_hashes(texts), self.texts)

    def trained_on(self, texts: Sequence[str]) -> np.ndarray:
        """Returns a flag for each text: whether the weights were fitted to its label."""
        return np.isin(text_hashes(texts), self.texts[self.trained])


def new_to_both(rows: Rows, candidate: Learned | None, rival: Learned | None) -> np.ndarray:
    """Returns a flag for each row: whether it is fair to compare two models on it. None stands for no rows."""
    own, other = (learned or Learned.of(Corpus("", Rows())) for learned in (candidate, rival))
    # A group that the candidate has too lies on both sides by the user's own split, and favours neither model.
    moved = np.isin(_hashes(rows.groups or [""] * len(rows)), np.setdiff1d(other.groups, own.groups))
    return ~(np.isin(text_hashes(rows.texts), np.concatenate([own.texts, other.texts])) | moved)


def text_hashes(texts: Iterable[str]) -> np.ndarray:
    """Returns a number in [0, 1) for each text, which its duplicates share."""
    return _hashes(map(normalize, texts))


def _hashes(keys: Iterable[str]) -> np.ndarray:
    return np.fromiter(map(bucket, keys), np.float64)
