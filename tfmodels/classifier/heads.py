"""A classifier's targets side by side. One row of logits holds all their classes, so the models know of just one."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import tensorflow as tf
from scipy import sparse

from tfmodels.classifier.target import Target
from tfmodels.data.audit import determines
from tfmodels.data.corpus import Corpus, Part, Rows
from tfmodels.text.layout import column
from tfmodels.topics.dataset import Preprocessor

_LEAST_SHARE = 0.1  # of a fine class's rows, below which a further broad class is taken for a slip
_GAP = 0.01


class Choice(NamedTuple):
    """One target's `[rows, classes]` logits, and `[rows]` places of its label. One past the classes means none."""

    logits: tf.Tensor
    label: tf.Tensor


@dataclass(frozen=True)
class Heads:
    """The targets, by their names in a signature.

    Attributes:
        targets: In the order of their columns.
        broader: For each target that refines another, the name of that one.
    """

    targets: Mapping[str, Target]
    broader: Mapping[str, str]

    @classmethod
    def of(cls, corpus: Corpus, preprocessor: Preprocessor) -> Self:
        """Returns the targets of a corpus that has been split."""
        pairs = zip(corpus.by_target.items(), preprocessor.classes, strict=True)
        targets = {name: Target.of(classes, view.multi_label) for (name, view), classes in pairs}
        single = sorted(
            (name for name in targets if not targets[name].multi_label), key=lambda n: len(targets[n].classes)
        )
        known = corpus.numbers(Part.TRAIN, Part.VALIDATION).tolist()
        labels = {name: ["".join(corpus.by_target[name].rows.labels[row]) for row in known] for name in single}
        # Of the targets that one refines, the finest comes last.
        pairs_of_names = ((fine, broad) for place, fine in enumerate(single) for broad in single[:place])
        return cls(targets, {fine: broad for fine, broad in pairs_of_names if determines(labels[fine], labels[broad])})

    @functools.cached_property
    def classes(self) -> list[str]:
        """Those of all the targets."""
        return [name for target in self.targets.values() for name in target.classes]

    @functools.cached_property
    def spans(self) -> dict[str, slice]:
        """Where each target's classes lie."""
        ends = np.cumsum([len(target.classes) for target in self.targets.values()]).tolist()
        return {name: slice(*span) for name, *span in zip(self.targets, [0, *ends], ends, strict=False)}

    @property
    def broad_first(self) -> list[str]:
        """The targets' names, each after the one that it refines."""
        return sorted(self.targets, key=lambda name: len(self.targets[name].classes))

    @property
    def guessing_loss(self) -> float:
        """The loss of logits that are all zero."""
        return sum(target.guessing_loss for target in self.targets.values())

    def flags(self, rows: Rows) -> sparse.csr_array:
        """Returns the rows' `[rows, classes]` flags."""
        _, *others = self.targets
        labels = [rows.labels, *([each.get(name, ()) for each in rows.other_labels] for name in others)]
        return sparse.hstack([*map(lambda t, each: t.flags(each), self.targets.values(), labels)], "csr", bool)

    def known(self, truth: sparse.csr_array | np.ndarray) -> dict[str, np.ndarray]:
        """Returns for each target `[rows]` flags: whether a row says anything of it. With one target, all do."""
        return {name: (truth[:, span].sum(axis=1) > 0) | (len(self.spans) == 1) for name, span in self.spans.items()}

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """Returns each target's probabilities, side by side."""
        return np.hstack([target.probabilities(logits[:, self.spans[name]]) for name, target in self.targets.items()])

    def allowed_pairs(self, truth: sparse.csr_array) -> dict[str, np.ndarray]:
        """Returns for each fine target `[broad classes, its classes]` flags for those that go together."""
        allowed = {}
        for fine, broad in self.broader.items():
            counts = (truth[:, self.spans[broad]].astype(int).T @ truth[:, self.spans[fine]].astype(int)).toarray()
            is_usual = (counts > 1) & (counts >= _LEAST_SHARE * counts.sum(axis=0))
            allowed[fine] = is_usual | ((counts == counts.max(axis=0)) & (counts > 0))
        return allowed

    def choose(self, logits: tf.Tensor, allowed: Mapping[str, np.ndarray]) -> dict[str, Choice]:
        """Returns each target's label. A fine class that contradicts the broad label falls below the best other one.

        The fine confidence is then at most a half, and under a broad class that has no fine ones there is no label.
        """
        parts, choices = self.split(logits), dict[str, Choice]()
        for name in self.broad_first:
            own = parts[name]
            if name not in self.broader:
                choices[name] = Choice(own, tf.argmax(own, axis=1))
                continue
            flags = tf.gather(np.pad(allowed[name], [(0, 1), (0, 0)]), choices[self.broader[name]].label)
            best = tf.reduce_max(tf.where(flags, own, -1e4), axis=1)
            own = tf.where(flags, own, tf.minimum(own, column(best - _GAP)))
            choices[name] = Choice(own, tf.where(best > -1e4, tf.argmax(own, axis=1), np.int64(own.shape[1])))
        return choices

    def tensor_losses(self, logits: tf.Tensor, truth: tf.Tensor, smoothing: float) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns each row's training loss over the targets that it has, and whether all of those are right."""
        parts = list(zip(self.targets.values(), self.split(logits).values(), self.split(truth).values(), strict=True))
        each = [target.tensor_losses(own, flags, smoothing) for target, own, flags in parts]
        if len(each) == 1:
            return each[0]
        losses, right = (tf.stack(side) for side in zip(*each, strict=True))
        lacking = tf.stack([tf.reduce_max(flags, axis=1) == 0 for *_, flags in parts])
        return tf.reduce_sum(tf.where(lacking, 0.0, losses), axis=0), tf.reduce_all(right | lacking, axis=0)

    def average(self, each: Sequence[tf.Tensor]) -> tf.Tensor:
        """Returns the logits of the mean probability of some networks' `[batch, classes]` logits."""
        if len(each) == 1:
            return each[0]
        parts = self.split(tf.stack(each))
        return tf.concat([target.tensor_average(parts[name]) for name, target in self.targets.items()], axis=1)

    def split(self, tensor: tf.Tensor) -> dict[str, tf.Tensor]:
        """Returns each target's columns."""
        sizes = [len(target.classes) for target in self.targets.values()]
        return dict(zip(self.targets, tf.split(tensor, sizes, axis=-1) if sizes[1:] else [tensor], strict=True))
