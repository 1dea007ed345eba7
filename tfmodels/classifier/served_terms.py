"""The linear model on a text's terms, in the graph."""

import numpy as np
import tensorflow as tf

from tfmodels.classifier.linear import TermModel
from tfmodels.text.layout import Layout, column
from tfmodels.text.spelling import character_ngrams
from tfmodels.text.tables import QuantizedTable, frozen
from tfmodels.text.vocabulary import UNKNOWN, word_table


class ServedTerms(tf.Module):
    """A `TermModel` in the graph, times its `[classes]` weights in the blend. It has only the public words."""

    def __init__(self, model: TermModel, weight: np.ndarray):
        super().__init__()
        svm, ngrams, public = model.svm, model.fitter.ngrams, model.fitter.public
        kept = np.pad(public, (0, len(svm.weights) - len(public)), constant_values=True)
        scales, self._words, self._bias = model.scales[kept[: len(model.scales)]], int(public.sum()), weight * svm.bias
        self._terms, self._unknown_scale, self._by_letters = len(scales), scales[UNKNOWN], model.fitter.by_letters
        # The row after the last stands for every pair and n-gram that training never saw.
        self._size = int(kept.sum()) + 1
        first, second = np.cumsum([0, *public], dtype=np.int64)[model.fitter.terms.pairs.T]
        pairs = np.append(first * self._words + second, -1), np.append(self._words + np.arange(len(first)), 0)
        self._pairs = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(*pairs), self._size - 1)
        self._ngrams = word_table(ngrams, missing=len(ngrams)) if ngrams else None
        self._scales = frozen(np.pad(scales, (0, len(ngrams) + 1)))
        self._kernel = QuantizedTable(np.pad(weight[svm.classes[kept]] * svm.weights[kept], [(0, 1), (0, 0)]))
        some = svm.classes.shape[1] < len(svm.bias)
        self._classes = frozen(np.pad(svm.classes[kept], [(0, 1), (0, 0)]).astype(np.int16)) if some else None

    def spell(self, words: tf.Tensor, rows: tf.Tensor, batch: tf.Tensor, gates: tf.Tensor | None = None) -> tf.Tensor:
        """Returns the `[batch, classes]` that the n-grams of some new words bring to their rows."""
        if self._ngrams is None:
            return tf.zeros([batch, len(self._bias)])
        grams, owners, values = character_ngrams(words, alike=self._by_letters)
        values *= self._unknown_scale if gates is None else self._unknown_scale * tf.gather(gates, owners)
        weights = self._kernel(self._ngrams.lookup(grams) + self._terms, column(values))
        return tf.math.unsorted_segment_sum(weights, tf.gather(rows, owners), batch)

    def __call__(self, ids: tf.Tensor, layout: Layout, spelt: tf.Tensor, gates: tf.Tensor | None = None) -> tf.Tensor:
        """Returns `[batch, classes]` margins, given what `spell` did. `[tokens]` gates scale what each id brings."""
        previous = tf.where(layout.positions > 0, tf.roll(ids, 1, 0), np.int64(self._words))
        starts = tf.cast(layout.rows, tf.int64) * self._size
        found = tf.concat([starts + ids, starts + self._pairs.lookup(previous * self._words + ids)], 0)
        cells, index, counts = tf.unique_with_counts(found)
        rows, terms = cells // self._size, cells % self._size
        values = (1 + tf.math.log(tf.cast(counts, tf.float32))) * tf.gather(self._scales, terms)
        squares = tf.math.unsorted_segment_sum(tf.square(values), rows, layout.batch)
        if gates is not None:
            values *= tf.math.unsorted_segment_mean(tf.tile(gates, [2]), index, tf.size(cells))
        weights, classes = self._kernel(terms, column(values)), len(self._bias)
        if self._classes is None:
            sums = tf.math.unsorted_segment_sum(weights, rows, layout.batch)
        else:
            places = column(rows * classes) + tf.cast(tf.gather(self._classes, terms), tf.int64)
            sums = tf.reshape(tf.math.unsorted_segment_sum(weights, places, layout.batch * classes), [-1, classes])
        return (sums + spelt) * column(tf.math.rsqrt(squares + 1e-12)) + self._bias
