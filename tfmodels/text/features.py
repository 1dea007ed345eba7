"""The categories and numbers beside a text. One piece of graph reads them, in training and in serving."""

import functools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import tensorflow as tf
import tensorflow_text as tf_text
from scipy import sparse

from tfmodels.text.tokenizer import to_strings
from tfmodels.text.vocabulary import word_table

_LONGEST, _ROWS_AT_ONCE = 200, 20_000
_MOST_VALUES, _MOST_CELLS = 20_000, 4_000_000  # of values times classes
_KINDS = ("categories", "words", "knots")
_WORDS_READ = 4
_MOST_KNOTS, _ROWS_A_KNOT = 16, 10
_NUMBER = r"-?(?:\d{1,18}\.?|\d{0,18}\.\d{1,20})(?:e-?\d\d?)?"


class Cells(NamedTuple):
    """What some rows' features are taken for: `[rows, slots]` ids of values, and how much of each a row has.

    Each feature has a slot for its category. A name has more for its words, and a number two for the knots around it.
    """

    ids: tf.Tensor
    shares: tf.Tensor

    def sum(self, vectors: tf.Tensor) -> tf.Tensor:
        """Returns `[rows, width]` for the `[rows, slots, width]` vectors of the ids."""
        return tf.reduce_sum(vectors * tf.expand_dims(self.shares, 2), axis=1)


@dataclass(frozen=True)
class Feature:
    """One column.

    Attributes:
        name: What a signature calls it.
        categories: The values that two different rows have, the commonest first.
        words: Those that two different rows have in their values. By them, a rare "Acme Bank" is like other banks.
        knots: For a column of numbers, the means of equally large runs of them, in rising order.
        decimal_mark: "." or ",", which decides what "1,500" is.
    """

    name: str
    categories: Sequence[str]
    words: Sequence[str]
    knots: Sequence[float]
    decimal_mark: str

    @classmethod
    def fit(cls, name: str, cells: Sequence[str], families: np.ndarray, most: int) -> Self:
        """Describes a column, given the `Rows.families` of its rows. It keeps `most` categories, and as many words."""
        given = [pair for pair in zip(_clean(to_strings(cells)).numpy(), families, strict=True) if pair[0]]
        filled = [cell for cell, _ in sorted(set(given))]
        counts = Counter(filled)
        shared = [cell.decode() for cell, count in counts.most_common(most) if count > 1]
        strings = tf.constant(filled, tf.string)
        commas, points = (tf.strings.regex_full_match(strings, rf".*\d[{mark}]\d\d?\D*").numpy().sum() for mark in ",.")
        decimal_mark = "," if commas > points else "."
        numbers, is_number = (each.numpy() for each in _read_numbers(strings, decimal_mark))
        runs, knots = min(is_number.sum() // _ROWS_A_KNOT, _MOST_KNOTS), []
        if runs > 1 and is_number.mean() >= 0.9:
            means = [run.mean() for run in np.array_split(np.sort(numbers[is_number]), runs)]
            knots = sorted({float(f"{mean:.9g}") for mean in means})
        if len(knots) > 2:
            return cls(name, shared, [], knots, decimal_mark)
        words = Counter(word.decode() for row in _first_words(strings).numpy() for word in sorted({*row} - {b"-"}))
        telling = [word for word, count in words.most_common(most) if count > 1 and not word.isdecimal()]
        return cls(
            name,
            shared,
            telling if any(words[word] > counts[word.encode()] for word in telling) else [],
            [],
            decimal_mark,
        )


@dataclass(frozen=True)
class Features:
    """A model's features. Their values are numbered from 1: all categories, then all words, then all knots."""

    each: Sequence[Feature] = ()

    @classmethod
    def fit(cls, columns: Mapping[str, Sequence[str]], families: np.ndarray, classes: int) -> Self:
        """Describes some columns, by their names in a signature, for a model with so many classes."""
        most = min(_MOST_VALUES, _MOST_CELLS // max(classes, 1)) // max(len(columns), 1)
        return cls([Feature.fit(name, cells, families, most) for name, cells in columns.items()])

    def __len__(self) -> int:
        return len(self.each)

    @property
    def names(self) -> list[str]:
        """What a signature calls them."""
        return [feature.name for feature in self.each]

    @property
    def owners(self) -> np.ndarray:
        """For each slot of `Cells`, the place of its feature."""
        more = [_WORDS_READ * bool(feature.words) + 2 * bool(feature.knots) for feature in self.each]
        return np.append(places := np.arange(len(self), dtype=np.int32), np.repeat(places, np.array(more, int)))

    @functools.cached_property
    def spans(self) -> dict[tuple[str, str], slice]:
        """The ids of each feature's "categories", "words" and "knots", where it has any."""
        sizes = {(each.name, kind): len(getattr(each, kind)) for kind in _KINDS for each in self.each}
        ends = 1 + np.cumsum(list(sizes.values()), dtype=int)
        return {
            key: slice(end - size, end) for (key, size), end in zip(sizes.items(), ends.tolist(), strict=True) if size
        }

    @property
    def size(self) -> int:
        """How many ids there are, with the 0 of an unknown value."""
        return 1 + sum(len(getattr(feature, kind)) for feature in self.each for kind in _KINDS)

    def encode(self, rows: Sequence[Mapping[str, str]]) -> Cells:
        """Returns some rows' cells as NumPy arrays, with no slots if there are no features."""
        if not self.each:
            return Cells(np.zeros((len(rows), 0), np.int64), np.zeros((len(rows), 0), np.float32))
        reader, starts = FeatureReader(self), range(0, max(len(rows), 1), _ROWS_AT_ONCE)
        blocks = [reader(self._strings(rows[start : start + _ROWS_AT_ONCE])) for start in starts]
        return Cells(*map(np.concatenate, zip(*blocks, strict=True)))

    def matrix(self, rows: Sequence[Mapping[str, str]]) -> sparse.csr_matrix:
        """Returns `[rows, size]`, how much of each value the rows have."""
        ids, shares = self.encode(rows)
        return sparse.csr_matrix(
            (shares.ravel(), ids.ravel(), ids.shape[1] * np.arange(len(ids) + 1)), (len(ids), self.size)
        )

    def describe(self, rows: Sequence[Mapping[str, str]]) -> dict[str, np.ndarray]:
        """Returns what `FeatureReader.describe` does, as arrays of `str`."""
        found = FeatureReader(self).describe(self._strings(rows)) if self.each else {}
        return {name: np.array([*map(bytes.decode, values.numpy())], object) for name, values in found.items()}

    def _strings(self, rows: Sequence[Mapping[str, str]]) -> list[tf.Tensor]:
        return [to_strings([cells.get(name, "") for cells in rows]) for name in self.names]


class FeatureReader(tf.Module):
    """At least one feature, in the graph. A blank or an unseen category brings nothing."""

    def __init__(self, features: Features):
        super().__init__()
        self._features = features
        keys = [f"{place}:{value}" for place, feature in enumerate(features.each) for value in feature.categories]
        keys += [f"{place} {word}" for place, feature in enumerate(features.each) for word in feature.words]
        self._table = word_table(["", *keys], missing=0)

    def __call__(self, columns: Sequence[tf.Tensor]) -> Cells:
        """Reads `[batch]` strings for each feature."""
        cleaned = _clean(tf.stack(columns, axis=1))
        found = self._table.lookup(tf.add([f"{place}:" for place in range(len(columns))], cleaned))
        ids, shares = [found], [tf.cast(found > 0, tf.float32)]
        for place, feature in enumerate(self._features.each):
            if feature.words:
                ids.append(self._table.lookup(f"{place} " + _first_words(tf.gather(cleaned, place, axis=1))))
                known = tf.cast(ids[-1] > 0, tf.float32)
                shares.append(tf.math.divide_no_nan(known, tf.reduce_sum(known, axis=1, keepdims=True)))
            if feature.knots:
                numbers, is_number = _read_numbers(tf.gather(cleaned, [place], axis=1), feature.decimal_mark)
                steps = tf.clip_by_value((numbers - np.array(feature.knots[:-1])) / np.diff(feature.knots), 0, 1)
                position = tf.cast(tf.reduce_sum(steps, axis=1, keepdims=True), tf.float32)
                pair = tf.minimum(tf.floor(position), len(feature.knots) - 2) + tf.range(2.0)
                ids.append(tf.cast(pair, tf.int64) + self._features.spans[feature.name, "knots"].start)
                shares.append(tf.where(is_number, 1 - tf.abs(pair - position), 0))
        return Cells(tf.concat(ids, axis=1), tf.concat(shares, axis=1))

    def describe(self, columns: Sequence[tf.Tensor]) -> dict[str, tf.Tensor]:
        """Returns as NAME_value each row's category or nearest knot, or else "(blank)" or "(other)"."""
        (ids, shares), each, owners = self(columns), self._features.each, self._features.owners
        names = ["(other)", *(value for feature in each for value in feature.categories)]
        names += [word for feature in each for word in feature.words]
        names += [f"about {knot:.4g}" for feature in each for knot in feature.knots]
        described = {}
        for place, (feature, cells) in enumerate(zip(each, columns, strict=True)):
            slots = np.flatnonzero(owners == place)[1:] if feature.knots else [place]
            own_ids, own_shares = (tf.gather(part, slots, axis=1) for part in (ids, shares))
            nearest = tf.reduce_max(tf.where(own_shares >= 0.5, own_ids, np.int64(0)), axis=1)
            described[f"{feature.name}_value"] = tf.where(_clean(cells) == "", "(blank)", tf.gather(names, nearest))
        return described


def _clean(cells: tf.Tensor) -> tf.Tensor:
    """Returns cells without the differences of case and spacing, and with 3.0 as 3."""
    valid = tf.strings.unicode_transcode(tf.strings.substr(cells, 0, _LONGEST), "UTF-8", "UTF-8")
    return tf.strings.regex_replace(tf_text.case_fold_utf8(valid), r"^\s*(-?\d+)\.00?\s*$|^\s+|\s+$|(\s)\s+", r"\1\2")


def _first_words(cleaned: tf.Tensor) -> tf.Tensor:
    """Returns `[cells, _WORDS_READ]`, filled up with "-"."""
    padded = tf.strings.regex_replace(cleaned, r"[^\pL\pM\pN]+", " ") + " -" * _WORDS_READ
    first = tf.strings.regex_replace(padded, rf"^ *((?:\S+ +){{{_WORDS_READ - 1}}}\S+).*", r"\1")
    return tf.reshape(tf.raw_ops.StringSplitV2(input=first, sep="").values, [-1, _WORDS_READ])


def _read_numbers(cleaned: tf.Tensor, decimal_mark: str) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the numbers in cells such as "€ 1,200.50", and flags for the cells that hold one."""
    thousands = r"\." if decimal_mark == "," else ","
    bare = tf.strings.regex_replace(cleaned, rf"[\p{{Sc}}\s%'+]|{thousands}(\d\d\d)\b", r"\1")
    bare = tf.strings.regex_replace(bare, ",", ".")
    is_number = tf.strings.regex_full_match(bare, _NUMBER)
    return tf.strings.to_number(tf.where(is_number, bare, "0"), tf.float64), is_number
