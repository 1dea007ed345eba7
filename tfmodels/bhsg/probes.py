"""How well linear classifiers tell the classes apart from a representation: the paper's measure of it."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.svm import LinearSVC

# For unit vectors. The first of each is used where there are no validation rows, and wins a tie.
_SVM_COSTS = (1.0, 0.3, 3.0)
_LOGISTIC_COSTS = (10.0, 3.0, 100.0)


class Labelled(NamedTuple):
    """`[rows, width]` features, dense or sparse, and each row's class."""

    features: Any
    labels: Sequence[str]


def probe(train: Labelled, validation: Labelled, test: Labelled) -> dict[str, Any]:
    """Returns the test scores of a linear SVM and of logistic regression.

    Each has its C chosen on the validation rows, and is then fitted to those and the training rows together.
    """
    stack = scipy.sparse.vstack if scipy.sparse.issparse(train.features) else np.vstack
    both = Labelled(stack([train.features, validation.features]), [*train.labels, *validation.labels])

    def answer(model: Any, costs: Sequence[float]) -> np.ndarray:
        def held_out_accuracy(cost: float) -> float:
            return model.set_params(C=cost).fit(*train).score(*validation)

        cost = max(costs, key=held_out_accuracy) if len(validation.labels) else costs[0]
        return model.set_params(C=cost).fit(*both).predict(test.features)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        by_svm = answer(LinearSVC(dual=True, tol=0.01, random_state=0), _SVM_COSTS)
        by_logistic = answer(LogisticRegression(max_iter=200), _LOGISTIC_COSTS)
    truth = np.array(test.labels)
    return {
        "accuracy": float(np.mean(by_svm == truth)),
        "macro_f1": float(f1_score(truth, by_svm, average="macro")),
        "logistic_accuracy": float(np.mean(by_logistic == truth)),
        "rows": len(truth),
    }
