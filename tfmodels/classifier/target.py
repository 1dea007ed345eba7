"""What is asked of a classifier: one class for each row, or any number. All that differs between the two is here.

The methods on tensors import TensorFlow themselves, since scoring an export needs only the others.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import scipy.special
from scipy import sparse

from tfmodels.scoring.metrics import label_matrix


@dataclass(frozen=True)
class Target:
    """A label column with one class in each row. Logits, probabilities and flags are all `[rows, classes]`.

    Attributes:
        classes: Their names, in the order of the columns.
        multi_label: Whether each class is a question of its own.
        score_names: The scores by which answers are compared.
        default_coverage: The share of texts to answer without another goal; None to set no threshold.
        doubt_power: Logits are multiplied by this power of a text's familiarity.
    """

    classes: Sequence[str]
    multi_label: ClassVar[bool] = False
    score_names: ClassVar[tuple[str, ...]] = ("accuracy", "macro_f1")
    default_coverage: ClassVar[float | None] = 0.95
    doubt_power: ClassVar[float] = 0.25

    @staticmethod
    def of(classes: Sequence[str], multi_label: bool) -> "Target":
        """Returns the target of either form."""
        return MultiLabelTarget(classes) if multi_label else Target(classes)

    @staticmethod
    def of_export(metadata: Mapping[str, Any]) -> "Target":
        """Returns the target of an exported classifier."""
        return Target.of(metadata["labels"], metadata["multi_label"])

    def flags(self, labels: Sequence[Sequence[str]]) -> sparse.csr_array:
        """Returns the flags of each row's label names. A name that is no class sets none."""
        return label_matrix(labels, self.classes)

    @property
    def guessing_loss(self) -> float:
        """The cross-entropy of logits that are all zero."""
        return math.log(len(self.classes))

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """Returns the probabilities of some logits."""
        return scipy.special.softmax(logits, axis=1)

    def logits(self, probabilities: np.ndarray) -> np.ndarray:
        """Reverses `probabilities`."""
        return np.log(probabilities)

    def choose(self, logits: np.ndarray) -> np.ndarray:
        """Returns flags for the classes that some logits speak for."""
        return logits.argmax(axis=1)[:, None] == np.arange(logits.shape[1])

    def leads(self, logits: np.ndarray) -> np.ndarray:
        """Returns how far each row's logits are from another choice."""
        return np.diff(np.partition(logits, -2)[:, -2:])[:, 0]

    def cross_entropy(self, logits: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """Returns each row's loss. A row whose label is no class has none."""
        return -(truth * scipy.special.log_softmax(logits, axis=1)).sum(axis=1)

    def errors(self, logits: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """Returns the gradient of `cross_entropy`."""
        return truth.any(axis=1, keepdims=True) * self.probabilities(logits) - truth

    def priors(self, shares: np.ndarray) -> dict[str, np.ndarray]:
        """Returns the `[classes]` scores, alike for all texts, that a blend may add, given the classes' shares."""
        return {"prior": np.log(shares / shares.mean())}

    def tensor_losses(self, logits: Any, truth: Any, smoothing: float) -> tuple[Any, Any]:
        """Returns each row's training loss, and whether its answer is right."""
        import tensorflow as tf

        targets = truth * (1 - smoothing) + smoothing / len(self.classes)
        right = tf.equal(tf.argmax(logits, axis=1), tf.argmax(truth, axis=1))
        return -tf.reduce_sum(targets * tf.nn.log_softmax(logits), axis=1), right

    def tensor_probabilities(self, logits: Any) -> Any:
        """Returns `probabilities` in the graph."""
        import tensorflow as tf

        return tf.nn.softmax(logits)

    def tensor_average(self, logits: Any) -> Any:
        """Returns the logits of the mean probability of an ensemble's `[members, rows, classes]` logits."""
        import tensorflow as tf

        return tf.reduce_logsumexp(tf.nn.log_softmax(logits), 0)

    def tensor_log_odds(self, logits: Any, chosen: Any) -> Any:
        """Returns the log-odds of the one class that is flagged in each row."""
        import tensorflow as tf

        return tf.reduce_sum(logits * chosen, axis=1) - tf.reduce_logsumexp(logits - 1e9 * chosen, axis=1)


class MultiLabelTarget(Target):
    """A label column with any number of classes in each row."""

    multi_label = True
    score_names = ("accuracy", "macro_f1", "micro_f1")
    default_coverage = None  # it abstains when it selects no class
    doubt_power = 0  # here smaller logits would make every class likelier

    @property
    def guessing_loss(self) -> float:
        return len(self.classes) * math.log(2)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return scipy.special.expit(logits)

    def logits(self, probabilities: np.ndarray) -> np.ndarray:
        return scipy.special.logit(probabilities)

    def choose(self, logits: np.ndarray) -> np.ndarray:
        return logits > 0

    def leads(self, logits: np.ndarray) -> np.ndarray:
        return np.abs(logits).min(axis=1)

    def cross_entropy(self, logits: np.ndarray, truth: np.ndarray) -> np.ndarray:
        return (np.logaddexp(0, logits) - truth * logits).sum(axis=1)

    def errors(self, logits: np.ndarray, truth: np.ndarray) -> np.ndarray:
        return self.probabilities(logits) - truth

    def priors(self, shares: np.ndarray) -> dict[str, np.ndarray]:
        return {"prior": self.logits(shares), "offset": np.ones(len(shares))}

    def tensor_losses(self, logits: Any, truth: Any, smoothing: float) -> tuple[Any, Any]:
        import tensorflow as tf

        right = tf.reduce_all(tf.equal(logits > 0, truth > 0.5), axis=1)
        return tf.reduce_sum(tf.nn.sigmoid_cross_entropy_with_logits(truth, logits), axis=1), right

    def tensor_probabilities(self, logits: Any) -> Any:
        import tensorflow as tf

        return tf.sigmoid(logits)

    def tensor_average(self, logits: Any) -> Any:
        import tensorflow as tf

        return tf.reduce_logsumexp(-tf.nn.softplus(-logits), 0) - tf.reduce_logsumexp(-tf.nn.softplus(logits), 0)

    def tensor_log_odds(self, logits: Any, chosen: Any) -> Any:
        import tensorflow as tf

        return tf.reduce_sum(logits * chosen, axis=1)
