"""Training the network of each topic level, and refitting it on the validation rows too."""

import dataclasses

from tfmodels.classifier.inputs.batches import BatchReader
from tfmodels.classifier.training.epochs import Epochs, Fit
from tfmodels.data.corpus import Corpus, Rows
from tfmodels.data.splits import shuffled


def fit_members(loop: Epochs, corpus: Corpus, records: str) -> tuple[list[Fit], Rows]:
    """Returns a fit for each topic level, and the validation rows that none of them trained on."""
    settings, validation = loop.settings, corpus.validation
    topics = settings.topics if settings.uses_topics else 0
    taught = len(corpus.unlabeled) + settings.variants if settings.teacher else 0
    reader = BatchReader(records, len(loop.start.class_weights), topics, len(corpus.train) + taught)
    if settings.contextual:  # such records are large, and were shuffled when they were written
        reader = dataclasses.replace(reader, shuffle_rows=2000)
    refit_reader = None
    if settings.refit and len(validation):
        # Thresholds must come from rows that the final model has not seen, so half are kept where they are needed.
        needs_rows = corpus.multi_label or settings.target_precision or settings.coverage
        kept = sorted(shuffled(validation, settings.seed)[: len(validation) // 2]) if needs_rows else []
        rows = reader.rows + len(validation) - len(kept)
        refit_reader = dataclasses.replace(reader, rows=rows, splits=("train", "validation"), kept_aside=kept)
        validation = validation.take(kept)

    fits = []
    for level in ("word", "sentence", "both") if settings.topic_level == "ensemble" else (settings.topic_level,):
        suffix = f"-{level}" if settings.topic_level == "ensemble" else ""
        fit = loop.fit(f"training{suffix}", level, reader, settings.epochs, validate=bool(len(corpus.validation)))
        if refit_reader is not None:
            final = loop.fit(f"refit{suffix}", level, refit_reader, fit.best_epoch, validate=False)
            fit = dataclasses.replace(fit, member=final.member)
        fits.append(fit)
    return fits, validation
