"""A fitted Biterm Topic Model."""

from dataclasses import dataclass

import numpy as np

from tfmodels.text.documents import Documents
from tfmodels.topics import kernels


@dataclass(frozen=True)
class TopicModel:
    """The parameters of a Biterm Topic Model (Yan et al., 2013).

    Attributes:
        theta: `[topics]`, p(z).
        phi: `[words, topics]`, p(w|z). A word that the model does not know has a row of zeros.
        window: Two words form a biterm when they are less than this far apart.
    """

    theta: np.ndarray
    phi: np.ndarray
    window: int

    @property
    def known(self) -> np.ndarray:
        """A flag for each word id: whether the model knows the word."""
        return self.phi[:, 0] > 0

    def transform(self, documents: Documents) -> np.ndarray:
        """Returns `[documents, topics]`, p(z|d)."""
        return self._infer(documents)[0]

    def log_likelihood(self, documents: Documents) -> float:
        """Returns the mean of log p(b) over the documents' biterms."""
        return self._infer(documents)[1]

    def _infer(self, documents: Documents) -> tuple[np.ndarray, float]:
        documents = documents.keep_words(self.known)
        return kernels.infer(documents.ids, documents.offsets, self.window, self.theta, self.phi)

    def top_words(self, count: int) -> np.ndarray:
        """Returns `[topics, count]` ids of each topic's most probable words; fewer if it knows fewer."""
        return self._best(self.phi[self.known], count)

    def telling_words(self, count: int) -> np.ndarray:
        """Like `top_words`, but ranked by p(w|z) log(p(w|z) / p(w)), which sinks words that every topic has."""
        phi = self.phi[self.known]
        return self._best(phi * np.log(phi / (phi @ self.theta)[:, None]), count)

    def _best(self, scores: np.ndarray, count: int) -> np.ndarray:
        return np.flatnonzero(self.known)[np.argsort(-scores.T, axis=1, kind="stable")[:, :count]]
