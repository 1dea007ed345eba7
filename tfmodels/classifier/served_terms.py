"""The linear model on a text's terms, in the graph."""

import numpy as np
import tensorflow as tf

from tfmodels.classifier.terms import TermModel
from tfmodels.text.layout import Layout, column, true_places
from tfmodels.text.spelling import character_ngrams
from tfmodels.text.tables import HashTable, frozen, quantize
from tfmodels.text.vocabulary import UNKNOWN, word_table


class ServedTerms(tf.Module):
    """A `TermModel` in the graph, times its `[classes]` weights in the blend. It has only the public words.

    Attributes:
        bias: The `[classes]` that its margins lack, for the caller to add with its own.
    """

    def __init__(self, model: TermModel, weight: np.ndarray, max_tokens: int):
        super().__init__()
        svm, ngrams, public = model.svm, model.fitter.ngrams, model.fitter.public
        kept = np.pad(public, (0, len(svm.weights) - len(public)), constant_values=True)
        scales, self.bias = model.scales[kept[: len(model.scales)]], weight * svm.bias
        self._terms, self._unknown_scale, self._by_letters = len(scales), scales[UNKNOWN], model.fitter.by_letters
        # The row after the last stands for every pair and n-gram that training never saw.
        self._size = int(kept.sum()) + 1
        numbers = np.append(np.cumsum(kept, dtype=np.int64) - 1, self._size)  # the last for the start of a text
        (first, second), self._depth = numbers[model.fitter.terms.pairs.T], model.fitter.terms.depth
        pairs = np.append(first * self._size + second, -1), np.append(public.sum() + np.arange(len(first)), 0)
        self._pairs = HashTable(*pairs, missing=self._size - 1)
        amounts = 1 + np.log(np.arange(self._depth * max_tokens + 1, dtype=np.float32).clip(1))
        self._amounts = frozen(np.stack([amounts**2, amounts], 1))  # by a term's count in a text
        self._ngrams = word_table(ngrams, missing=len(ngrams)) if ngrams else None
        kernel, steps = quantize(np.pad(weight[svm.classes[kept]] * svm.weights[kept], [(0, 1), (0, 0)]))
        # The square of each term's scale, and what a step of its weights is worth. An n-gram has no scale of its own.
        own, applied = (np.pad(scales, (0, len(ngrams) + 1), constant_values=each) for each in (0, 1))
        self._kernel, self._scales = frozen(kernel), frozen(np.stack([own**2, applied * steps[:, 0]], 1))
        some = svm.classes.shape[1] < len(svm.bias)
        self._classes = frozen(np.pad(svm.classes[kept], [(0, 1), (0, 0)]).astype(np.int16)) if some else None

    def __call__(
        self, ids: tf.Tensor, layout: Layout, words: tf.Tensor | None = None, gates: tf.Tensor | None = None
    ) -> tf.Tensor:
        """Returns `[batch, classes]` margins.

        Args:
            ids: `[tokens]`.
            layout: Where they lie.
            words: The tokens as they were typed, if any may be new. Those count by their n-grams.
            gates: `[tokens]` factors for what each token brings.
        """
        ends = [ids]
        for step in range(self._depth):  # Only a single word pairs with the start of its text.
            previous = tf.where(layout.positions > 0, tf.roll(ends[-1], 1, 0), np.int64(self._size - (step > 0)))
            ends.append(self._pairs.lookup(previous * self._size + ids))
        starts = (texts := tf.cast(layout.rows, tf.int64)) * self._size
        found = tf.concat([starts + each for each in ends], 0)
        cells, index, counts = tf.unique_with_counts(found)
        rows, terms, amounts = cells // self._size, cells % self._size, tf.gather(self._amounts, counts)
        factors = None
        if gates is not None:
            factors = tf.math.unsorted_segment_mean(tf.tile(gates, [len(ends)]), index, tf.size(cells))
        if words is not None and self._ngrams is not None:
            new = true_places(tf.equal(ids, UNKNOWN))
            grams, owners, values = character_ngrams(tf.gather(words, new), alike=self._by_letters)
            tokens = tf.gather(new, owners)
            rows = tf.concat([rows, tf.gather(texts, tokens)], 0)
            terms = tf.concat([terms, self._ngrams.lookup(grams) + self._terms], 0)
            amounts = tf.concat([amounts, column(values) * np.array([0, self._unknown_scale], np.float32)], 0)
            factors = None if gates is None else tf.concat([factors, tf.gather(gates, tokens)], 0)

        squares, steps = tf.split(tf.gather(self._scales, terms) * amounts, 2, axis=1)
        weights, classes = tf.cast(tf.gather(self._kernel, terms), tf.float32), len(self.bias)
        weights *= steps if factors is None else steps * column(factors)
        if self._classes is None:
            sums = tf.math.unsorted_segment_sum(weights, rows, layout.batch)
        else:
            places = column(rows * classes) + tf.cast(tf.gather(self._classes, terms), tf.int64)
            sums = tf.reshape(tf.math.unsorted_segment_sum(weights, places, layout.batch * classes), [-1, classes])
        return tf.math.divide_no_nan(sums, tf.sqrt(tf.math.unsorted_segment_sum(squares, rows, layout.batch)))
