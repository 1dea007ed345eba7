"""The Biterm Topic Model's inner loops, over plain arrays.

Documents are packed: document `n` is `ids[offsets[n]:offsets[n + 1]]`. A biterm is a pair of positions less than
`window` apart. Biterms are never stored; every loop meets them in the same order.
"""

import numba
import numpy as np

from tfmodels.topics.lanes import draw_topic

_compiled = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
_inlined = numba.njit(inline="always")


@_inlined
def _uniform(state: np.ndarray) -> float:
    """Returns a draw from [0, 1) and advances `state`, an array of one uint64 (SplitMix64)."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = state[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits >> np.uint64(11)) * 2.0**-53


@_compiled
def tally(
    ids: np.ndarray, offsets: np.ndarray, window: int, assignments: np.ndarray, counts: np.ndarray, totals: np.ndarray
) -> None:
    """Adds each biterm, under its assigned topic, to the `[words, columns]` counts and `[columns]` totals."""
    biterm = 0
    for document in range(len(offsets) - 1):
        end = offsets[document + 1]
        for first in range(offsets[document], end):
            for second in range(first + 1, min(first + window, end)):
                topic = assignments[biterm]
                counts[ids[first], topic] += 1
                counts[ids[second], topic] += 1
                totals[topic] += 1
                biterm += 1


@_inlined
def _topic_factor(total: int, alpha: float, beta_sum: float) -> float:
    """The part of the Gibbs conditional that does not depend on the words."""
    return (total + alpha) / ((2 * total + beta_sum) * (2 * total + 1 + beta_sum))


@_compiled
def sweep(
    ids: np.ndarray,
    offsets: np.ndarray,
    window: int,
    assignments: np.ndarray,
    counts: np.ndarray,
    totals: np.ndarray,
    topics: int,
    alpha: float,
    beta: float,
    state: np.ndarray,
) -> None:
    """Draws a new topic for every biterm by collapsed Gibbs sampling, updating the counts in place."""
    words, columns = counts.shape
    beta_sum = words * beta
    factors, sums = np.zeros(columns, np.float32), np.zeros(columns, np.float32)
    for topic in range(topics):
        factors[topic] = _topic_factor(totals[topic], alpha, beta_sum)
    biterm = 0
    for document in range(len(offsets) - 1):
        end = offsets[document + 1]
        for first in range(offsets[document], end):
            for second in range(first + 1, min(first + window, end)):
                one, other = np.uint64(ids[first]), np.uint64(ids[second])
                topic = assignments[biterm]
                counts[one, topic] -= 1
                counts[other, topic] -= 1
                totals[topic] -= 1
                factors[topic] = _topic_factor(totals[topic], alpha, beta_sum)

                # When a word is paired with itself, its first draw has already raised the count for its second.
                drawn = draw_topic(counts, one, other, beta, beta + (one == other), factors, sums, _uniform(state))
                drawn = min(drawn, np.uint32(topics - 1))

                assignments[biterm] = drawn
                counts[one, drawn] += 1
                counts[other, drawn] += 1
                totals[drawn] += 1
                factors[drawn] = _topic_factor(totals[drawn], alpha, beta_sum)
                biterm += 1


@_compiled
def infer(
    ids: np.ndarray, offsets: np.ndarray, window: int, theta: np.ndarray, phi: np.ndarray
) -> tuple[np.ndarray, float]:
    """Returns each document's p(z|d), the mean of p(z|b) over its biterms, and the biterms' mean log-likelihood.

    `phi` is `[words, topics]`, and every word must be known. One word gives normalised θφ, and none gives θ.
    """
    topics = len(theta)
    mixtures, weights = np.zeros((len(offsets) - 1, topics), np.float32), np.empty(topics, np.float32)
    log_likelihood, biterms = 0.0, 0
    for document in range(len(offsets) - 1):
        start, end = offsets[document], offsets[document + 1]
        mixture = mixtures[document]
        for first in range(start, end):
            for second in range(first + 1, min(first + window, end)):
                mass = np.float32(0)
                for k in range(topics):
                    weights[k] = theta[k] * phi[ids[first], k] * phi[ids[second], k]
                    mass += weights[k]
                for k in range(topics):
                    mixture[k] += weights[k] / mass
                log_likelihood += np.log(mass)
                biterms += 1
        if end - start < 2:
            for k in range(topics):
                mixture[k] = theta[k] * (phi[ids[start], k] if end > start else 1)
        mixture /= mixture.sum()
    return mixtures, log_likelihood / max(biterms, 1)
