"""Which rows each fit of a run learns from, and which it is judged on. The last fit is the one that is exported."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tfmodels.data.corpus import Corpus, Rows
from tfmodels.data.splits import bucket, normalize, shuffled
from tfmodels.settings import ClassifierSettings

FOLDS = 4

_HELD_OUT_CELLS = 5_000_000  # of rows times classes


@dataclass(frozen=True)
class Round:
    """One fit. Rows are numbered through the training rows, and then the validation rows.

    Attributes:
        name: What its checkpoint, progress bar and curves are called.
        learned: The rows that it trains on, in an order that does not depend on the file's.
        held_out: The rows whose answers choose the blend, the temperature and the thresholds, in rising order.
        stops_early: Whether the validation rows decide its number of epochs.
    """

    name: str
    learned: np.ndarray
    held_out: np.ndarray
    stops_early: bool = False


def plan_rounds(corpus: Corpus, settings: ClassifierSettings, classes: int) -> list[Round]:
    """Returns the fits of a run."""
    train = np.array(shuffled(corpus.train, settings.seed), int)
    validation = len(train) + np.array(shuffled(corpus.validation, settings.seed), int)
    none, most = train[:0], most_held_out(classes)
    if len(validation) and settings.refit:
        # Thresholds must come from rows that the final model has not seen, so half are kept where they are needed.
        kept = len(validation) // 2 if corpus.multi_label or settings.target_precision or settings.coverage else 0
        refit = Round("refit", np.append(train, validation[kept:]), np.sort(validation[: min(kept, most)]))
        return [Round("training", train, none, stops_early=True), refit]
    if len(validation):
        return [Round("training", train, np.sort(validation[:most]), stops_early=True)]
    wanted = settings.min_validation_rows if settings.validation_fraction else 0
    return [*fold_rounds(corpus.train, train, wanted), Round("training", train, none)]


def fold_rounds(rows: Rows, order: np.ndarray, wanted: int) -> list[Round]:
    """Returns as few of the `FOLDS` folds as hold out `wanted` rows between them, or else all.

    Each class is dealt evenly to the folds, and duplicates or the rows of a group stay together.
    """
    groups, labels = rows.groups or [""] * len(rows), rows.labels or ()
    keys = [group or normalize(text) for text, group in zip(rows.texts, groups, strict=True)]
    dealt = dict.fromkeys(keys[row] for row in sorted(order, key=lambda row: (labels[row], bucket(keys[row]))))
    places = {key: place % FOLDS for place, key in enumerate(dealt)}
    folds = np.array([places[keys[row]] for row in order], int)
    rounds: list[Round] = []
    for fold in range(min(FOLDS, len(dealt)) if len(dealt) > 1 else 0):
        if sum(len(each.held_out) for each in rounds) < wanted:
            rounds.append(Round(f"fold-{fold + 1}", order[folds != fold], np.sort(order[folds == fold])))
    return rounds


def held_out_rows(rounds: Sequence[Round]) -> np.ndarray:
    """Returns the rows that these rounds hold out, round by round."""
    return np.concatenate([each.held_out for each in rounds])


def most_held_out(classes: int) -> int:
    """Returns how many rows' logits may be in memory at once."""
    return _HELD_OUT_CELLS // classes
