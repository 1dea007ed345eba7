"""How well each topic's top words belong together."""

import numpy as np
import scipy.sparse

from tfmodels.text.documents import Documents


def coherence(top_words: np.ndarray, documents: Documents) -> np.ndarray:
    """Returns each topic's mean NPMI over pairs of its words: 1 if they always share a document, -1 if never.

    Args:
        top_words: `[topics, count]` word ids.
        documents: The texts in which co-occurrence is counted.
    """
    shape = (len(documents), max(documents.ids.max(), top_words.max()) + 1)
    counts = scipy.sparse.csr_matrix((np.ones(len(documents.ids)), documents.ids, documents.offsets), shape, copy=True)
    present = (counts > 0).astype(np.float64).tocsc()
    first, second = np.triu_indices(top_words.shape[1], 1)
    scores = np.zeros(len(top_words))
    for topic, words in enumerate(top_words if len(first) else ()):
        shares = (present[:, words].T @ present[:, words]).toarray() / len(documents)
        together, apart = shares[first, second], shares[first, first] * shares[second, second]
        with np.errstate(divide="ignore", invalid="ignore"):
            npmi = np.log(together / apart) / -np.log(together)
        scores[topic] = np.select([together == 0, together == 1], [-1, 1], npmi).mean()
    return scores
