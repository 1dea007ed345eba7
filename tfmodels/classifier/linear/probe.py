"""A linear SVM on an encoder's sentence embeddings, which with few labels is hard to beat."""

from dataclasses import dataclass

import numpy as np
import tensorflow as tf
from scipy import sparse

from tfmodels.svm import fit_svm


@dataclass(frozen=True)
class ProbeModel:
    """The SVM's `[width, classes]` kernel and its bias, with the `[documents, width]` embeddings that it can score."""

    embeddings: np.ndarray
    kernel: np.ndarray
    bias: np.ndarray

    def margins(self, rows: np.ndarray) -> np.ndarray:
        """Returns `[rows, classes]` for the documents with these numbers."""
        return self.embeddings[rows] @ self.kernel + self.bias

    def serve(self, sums: tf.Tensor) -> tf.Tensor:
        """Returns `[batch, classes]` for the `[batch, width]` sums of some texts' states, in the graph."""
        return tf.matmul(tf.math.l2_normalize(sums, axis=1), self.kernel) + self.bias


@dataclass(frozen=True)
class Probe:
    """The `[documents, width]` unit embeddings of some documents."""

    embeddings: np.ndarray

    def fit(self, rows: np.ndarray, truth: sparse.csr_array, weights: np.ndarray) -> ProbeModel:
        """Fits the SVM to the documents with these numbers, given their `[rows, classes]` flags and their weights."""
        # Some encoders crowd all texts around one direction. Spread out, theirs suit the same cost as any others.
        centre = self.embeddings[rows].mean(axis=0)
        centred = self.embeddings[rows] - centre
        spread = max(float(np.linalg.norm(centred)) / len(rows) ** 0.5, 1e-6)
        svm = fit_svm(centred / spread, truth, weights, cost=0.5, balanced=True)
        return ProbeModel(self.embeddings, svm.weights / spread, svm.bias - centre @ svm.weights / spread)
