"""What each feature brings, and which other columns of the file would help. Both are judged on validation rows."""

from typing import Any

import numpy as np

from tfmodels.classifier.blend import blend_weights, mix
from tfmodels.classifier.evaluation import evaluate_held_out
from tfmodels.classifier.fitting import Fitted
from tfmodels.classifier.heads import Heads
from tfmodels.classifier.linear import ValueModel
from tfmodels.data.audit import determines
from tfmodels.data.corpus import Corpus
from tfmodels.data.splits import Fold
from tfmodels.scoring.metrics import paired_shares
from tfmodels.text.features import Features

_MOST_LEARNED = 50_000


def feature_gains(fitted: Fitted, name: str, corpus: Corpus) -> dict[str, tuple[float, ...]]:
    """Returns how much accuracy a target loses when a feature is blank, and the 95% interval of that, by column.

    Args:
        fitted: The model.
        name: The target.
        corpus: Its view of the corpus.
    """
    held_out, target = fitted.validation, fitted.heads.targets[name]
    headings = dict(zip(corpus.feature_names, corpus.columns.get("feature", ()), strict=True))
    headings |= {"": " + ".join(headings.values())} if len(headings) > 1 else {}

    def right(outputs: dict[str, Any]) -> np.ndarray:
        return evaluate_held_out(outputs[name], held_out.rows, corpus, target).answers.correct

    return {
        heading: paired_shares(right(held_out.outputs), right(held_out.blanked[key]))
        for key, heading in headings.items()
    }


def helpful_columns(fitted: Fitted, name: str, corpus: Corpus) -> list[dict[str, Any]]:
    """Returns each unused "column" that would clearly help, its "gain", and whether it "gives_away" the label."""
    held_out, target, found = fitted.validation, fitted.heads.targets[name], []
    known, logits = np.isin(held_out.rows, corpus.numbers(*corpus.labelled_parts)), held_out.logits[name]
    sampled = [Fold(fold.learned[:_MOST_LEARNED], fold.held_out) for fold in held_out.folds]
    rows = corpus.rows.take(numbers := np.unique(np.concatenate([part for fold in sampled for part in fold])))
    folds = [Fold(*(np.searchsorted(numbers, part) for part in fold)) for fold in sampled]
    truth = target.flags(rows.labels)
    flags = truth[np.searchsorted(numbers, held_out.rows[known])]
    for column, whole in corpus.spare_columns.items():
        cells = [whole[row] if row < len(whole) else "" for row in numbers.tolist()]
        features = Features.fit({"spare": cells}, corpus.rows.families[numbers], len(target.classes))
        shares, parts = features.matrix([{"spare": cell} for cell in cells]), {"network": logits[known]}
        for (_, kind), span in features.spans.items():
            margins = []
            for fold in folds:
                learned = fold.learned[truth[fold.learned].sum(axis=1) > 0]
                model = ValueModel.fit(
                    shares[:, span], learned, truth[learned], np.ones(len(learned)), Heads({name: target}, {})
                )
                margins.append(model.margins(fold.held_out))
            parts[kind] = np.concatenate(margins)[known]
        mixed = mix(parts, blend_weights(parts, target, flags, np.ones(known.sum()))[0])
        gain = paired_shares(*((target.choose(each) == flags.toarray()).all(axis=1) for each in (mixed, logits[known])))
        if gain[1] > 0:
            found.append({"column": column, "gain": gain, "gives_away": determines(cells, map("|".join, rows.labels))})
    return sorted(found, key=lambda entry: -entry["gain"][0])
