"""Layer two's gradients on a CPU, where TensorFlow's batched products are slow and most of their cells are unused."""

import numba
import numpy as np


@numba.njit(cache=True, nogil=True, fastmath=True)
def span_gradients(
    words: np.ndarray,
    contexts: np.ndarray,
    inputs: np.ndarray,
    spans: np.ndarray,
    positives: np.ndarray,
    pairs: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the gradients of the weighted logistic loss for the `words` and the `contexts`.

    Args:
        words: `[columns, dimensions]`, w.
        contexts: `[context columns, dimensions]`, c.
        inputs: `[spans, inputs]` rows of `words`.
        spans: `[spans, length]` rows of `contexts`.
        positives: `[spans, length, inputs]`, the weights of the positive pairs.
        pairs: Those of all pairs. No work is spent on a pair of weight zero.
    """
    by_word, by_context = np.zeros_like(words), np.zeros_like(contexts)
    errors = np.zeros(pairs.shape[1:], np.float32)
    # The rows of the pairs at hand, and a number for each. There is room to fill up the last group of four.
    rows, values = np.zeros(inputs.shape[1] + 3, np.int32), np.zeros(inputs.shape[1] + 3, np.float32)
    for span in range(len(spans)):
        for place, context in enumerate(spans[span]):
            count = _select(pairs[span, place], inputs[span], rows, values)
            _multiply(contexts[context], words, rows, count, values)
            done = 0
            for other, weight in enumerate(pairs[span, place]):
                errors[place, other] = 0
                if weight:
                    errors[place, other] = weight / (1 + np.exp(-values[done])) - positives[span, place, other]
                    done += 1
            _add(by_context[context], words, rows, _select(errors[place], inputs[span], rows, values), values)
        for place, word in enumerate(inputs[span]):
            _add(by_word[word], contexts, rows, _select(errors[:, place], spans[span], rows, values), values)
    return by_word, by_context


@numba.njit(cache=True, inline="always")
def _select(weights: np.ndarray, candidates: np.ndarray, rows: np.ndarray, values: np.ndarray) -> int:
    """Writes the candidates that have a weight, and those weights, followed by zeros. Returns how many there are."""
    count = 0
    for place in range(len(weights)):
        rows[count], values[count] = candidates[place], weights[place]
        count += weights[place] != 0
    for place in range(count, count + 3):
        rows[place], values[place] = 0, 0
    return count


@numba.njit(cache=True, inline="always")
def _multiply(vector: np.ndarray, table: np.ndarray, rows: np.ndarray, count: int, products: np.ndarray) -> None:
    """Writes the vector's dot products with some rows. Taking four at a time saves most reads of the vector."""
    for n in range(0, count, 4):
        a, b, c, d = rows[n], rows[n + 1], rows[n + 2], rows[n + 3]
        first = second = third = fourth = np.float32(0)
        for k in range(len(vector)):
            first += vector[k] * table[a, k]
            second += vector[k] * table[b, k]
            third += vector[k] * table[c, k]
            fourth += vector[k] * table[d, k]
        products[n], products[n + 1], products[n + 2], products[n + 3] = first, second, third, fourth


@numba.njit(cache=True, inline="always")
def _add(total: np.ndarray, table: np.ndarray, rows: np.ndarray, count: int, weights: np.ndarray) -> None:
    """Adds a weighted sum of some rows to the total, four at a time."""
    for n in range(0, count, 4):
        a, b, c, d = rows[n], rows[n + 1], rows[n + 2], rows[n + 3]
        first, second, third, fourth = weights[n], weights[n + 1], weights[n + 2], weights[n + 3]
        for k in range(len(total)):
            total[k] += first * table[a, k] + second * table[b, k] + third * table[c, k] + fourth * table[d, k]
