"""What an export remembers of its data: hashes of the rows that it learned from, and counts to measure drift from."""

import bisect
import io
import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from tfmodels.data.copies import bucket, normalize, template
from tfmodels.data.corpus import Corpus, Part, Rows
from tfmodels.data.splits import related
from tfmodels.exports import migrations
from tfmodels.exports.loading import ServedModel

LEARNED_FILE = "assets.extra/learned.npz"
PROFILE_FILE = "assets.extra/profile.json"
LENGTHS = ("0-5", "6-10", "11-20", "21-50", "51+")

Profile = dict[str, Mapping[str, float]]
"""For each measure of drift, how many texts or tokens fall under each of its names."""

_LENGTH_ENDS = (5, 10, 20, 50)


@dataclass(frozen=True)
class SeenTexts:
    """The texts that training read, and that therefore cannot judge the model.

    Attributes:
        hashes: Those of the training, validation and unlabelled texts, sorted.
        trained: A flag for each: whether the weights were fitted to its label.
        backtest: Whether a backtest was right, by the `answer_keys` of its rows.
        key: What is hashed of a text. It holds no address and no long number.
    """

    hashes: np.ndarray
    trained: np.ndarray
    backtest: Mapping[float, bool] = field(default_factory=dict)
    key: Callable[[str], str] = template

    @classmethod
    def of(cls, corpus: Corpus, trained: np.ndarray | None = None) -> Self:
        """Notes a split corpus. `trained` numbers the rows that were fitted, by default its training part."""
        every = corpus.rows.copies.templates
        hashes = np.unique(every[corpus.numbers(*corpus.labelled_parts, Part.UNLABELED)])
        return cls(hashes, np.isin(hashes, every[corpus.numbers(Part.TRAIN) if trained is None else trained]))

    @classmethod
    def read(cls, model: ServedModel) -> Self | None:
        """Returns what an export has noted, or None if it has no such file."""
        if LEARNED_FILE not in model.metadata["files"]:
            return None
        with np.load(path := model.folder / LEARNED_FILE, allow_pickle=False) as stored:
            arrays = migrations.upgrade("learned", stored, path)
        backtest = dict(zip(arrays["backtested"].tolist(), arrays["right"].tolist(), strict=True))
        return cls(arrays["hashes"], arrays["trained"], backtest, arrays.get("key", template))

    def files(self) -> dict[str, bytes]:
        """Returns the file for an export, by its path there."""
        keys = np.array(sorted(self.backtest), float)
        arrays: dict[str, Any] = {"backtested": keys, "right": np.array([self.backtest[key] for key in keys], bool)}
        np.savez(
            buffer := io.BytesIO(), hashes=self.hashes, trained=self.trained, **arrays, **migrations.stamp("learned")
        )
        return {LEARNED_FILE: buffer.getvalue()}

    def saw(self, texts: Sequence[str]) -> np.ndarray:
        """Returns a flag for each text: whether training read it at all."""
        return np.isin([bucket(self.key(text)) for text in texts], self.hashes)

    def trained_on(self, texts: Sequence[str]) -> np.ndarray:
        """Returns a flag for each text: whether the weights were fitted to its label."""
        return np.isin([bucket(self.key(text)) for text in texts], self.hashes[self.trained])


def answer_keys(rows: Rows, target: Sequence[str]) -> list[float]:
    """Returns a hash of each row's text, date and labels, and of the columns that those are from."""
    each = zip(map(template, rows.texts), rows.dates, rows.labels, strict=True)
    return [bucket(normalize(json.dumps([*row, target]))) for row in each]


def new_to_all(rows: Rows, learned: Iterable[SeenTexts | None]) -> np.ndarray:
    """Returns a flag for each row: whether no model has read it, or one of its copies or its group among these rows."""
    seen = np.zeros(len(rows), bool)
    for each in filter(None, learned):
        seen |= each.saw(rows.texts)
    return ~related(rows, seen)


def profile_files(profile: Profile) -> dict[str, bytes]:
    """Returns the file for an export, by its path there."""
    return {PROFILE_FILE: json.dumps({**migrations.stamp("profile"), "counts": profile}, sort_keys=True).encode()}


def read_profile(model: ServedModel) -> Profile:
    """Returns an export's profile, which is empty if it has no such file."""
    if PROFILE_FILE not in model.metadata["files"]:
        return {}
    path = model.folder / PROFILE_FILE
    return migrations.upgrade("profile", json.loads(path.read_bytes()), path)["counts"]


def length_range(tokens: int) -> str:
    """Returns the one of `LENGTHS` that a number of tokens falls in."""
    return LENGTHS[bisect.bisect_left(_LENGTH_ENDS, tokens)]


def count_features(features: Mapping[str, np.ndarray], top_words: Sequence[Sequence[str]]) -> Profile:
    """Counts length, unknown words and topics from the `features` of some texts, followed by those of an empty one."""
    tokens, unknown = features["tokens"][:-1], int(features["unknown"].sum())
    counts: Profile = {
        "length": Counter(map(length_range, tokens)),
        "unknown_words": {"unknown": unknown, "known": int(tokens.sum()) - unknown},
    }
    if "topics" in features:
        # A text in which the topic model knows no word gets the empty text's shares, which say nothing of it.
        shares, names = features["topics"], [" ".join(words[:4]) for words in top_words]
        telling = np.abs(shares - shares[-1]).max(axis=1) > 1e-6
        counts["topics"] = Counter(names[topic] for topic in shares[telling].argmax(axis=1))
    return counts


def count_values(features: Mapping[str, np.ndarray]) -> Profile:
    """Counts each feature's values, from the outputs NAME_value of `features`."""
    names = (name.removesuffix("_value") for name in features if name.endswith("_value"))
    return {f"column {name}": Counter(features[f"{name}_value"]) for name in names}


def count_answers(labels: Iterable[str], abstain: np.ndarray) -> Profile:
    """Counts a classifier's answers. On rows that it trained on it is always right and sure, so give it others."""
    return {
        "labels": Counter(labels),
        "abstention": {"answered": int((~abstain).sum()), "abstained": int(abstain.sum())},
    }
