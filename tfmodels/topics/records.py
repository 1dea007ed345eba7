"""From a corpus that has been split to its TFRecords. Its texts are tokenised once, here."""

import hashlib
import json
import logging
from dataclasses import dataclass

import numpy as np

from tfmodels.data.corpus import Corpus
from tfmodels.data.splits import shuffled
from tfmodels.errors import TfmodelsError
from tfmodels.records import manifest, shards
from tfmodels.settings import AS_FIRST_RELEASED, TopicSettings
from tfmodels.text.documents import Documents
from tfmodels.text.vocabulary import index_texts
from tfmodels.topics.fitting import fit_topics
from tfmodels.topics.preprocessor import Preprocessor
from tfmodels.training.run_folder import RunFolder

_log = logging.getLogger(__name__)

SPLITS = ("train", "validation", "test")


@dataclass(frozen=True)
class Prepared:
    """A corpus with what has been fitted to it before any network.

    Attributes:
        corpus: The rows.
        preprocessor: Their vocabulary, topics and labels.
        documents: The words of the training rows, then the validation rows, then the sorted unlabelled texts.
    """

    corpus: Corpus
    preprocessor: Preprocessor
    documents: Documents

    @property
    def unlabeled_rows(self) -> np.ndarray:
        """The numbers of the unlabelled texts among the documents."""
        return np.arange(len(self.documents) - len(self.corpus.unlabeled), len(self.documents))


def fit_preprocessor(corpus: Corpus, settings: TopicSettings) -> Prepared:
    """Fits the vocabulary and the topic model."""
    vocabulary, documents = index_texts(
        known_texts(corpus),
        max_tokens=settings.max_tokens,
        max_vocabulary=settings.max_vocabulary,
        clean_mail=settings.clean_mail,
    )
    # Rows go in an order of their own, so that neither a sorted file nor a shuffled one changes the result.
    unlabeled = range(len(documents) - len(corpus.unlabeled), len(documents))
    learned = documents.take([*shuffled(corpus.train, settings.seed), *unlabeled])
    if not len(learned.ids):
        raise TfmodelsError(f"The training texts of {corpus.name} hold no words. Is --text-column right?")
    labels = sorted({name for names in corpus.train.labels or () for name in names})
    opening = settings.for_records.get("opening")
    model, topics = fit_topics(learned.first(opening), vocabulary, settings) if settings.uses_topics else (None, {})
    preprocessor = Preprocessor(vocabulary, model, labels, settings.max_tokens, topics, settings.clean_mail, opening)
    return Prepared(corpus, preprocessor, documents)


def prepare(corpus: Corpus, settings: TopicSettings, run: RunFolder) -> Prepared:
    """Fits the preprocessor and writes every split's records, unless the run already has them."""
    key = records_key(corpus, settings)
    if run.given_records or manifest.reuse_or_clear(run.records, key):
        if not run.given_records:
            _log.info("Reusing the records and the topic model in %s.", run.records)
        preprocessor = Preprocessor.load(run.records)
        return Prepared(corpus, preprocessor, preprocessor.encode(known_texts(corpus)))
    prepared = fit_preprocessor(corpus, settings)
    preprocessor, documents = prepared.preprocessor, prepared.documents
    # Training rows are stored shuffled, because tf.data's shuffle buffer sees only part of a large file.
    order, validation = shuffled(corpus.train, settings.seed), range(len(corpus.validation))
    parts = (
        (corpus.train.take(order), documents.take(order), order),
        (corpus.validation, documents.take(np.add(validation, len(order))), validation),
        (corpus.test, preprocessor.encode(corpus.test.texts), range(len(corpus.test))),
    )
    for split, part in zip(SPLITS, parts, strict=True):
        shards.write_shards(run.records, split, preprocessor.records(*part))
    preprocessor.save(run.records, key)
    return prepared


def records_key(corpus: Corpus, settings: TopicSettings) -> str:
    """Returns a hash of all that the records depend on. Settings that behave as at first do not change it."""
    values = settings.for_records
    added = {name: values.pop(name) for name in list(values) if name in AS_FIRST_RELEASED}
    departures = [item for item in added.items() if item[1] != AS_FIRST_RELEASED[item[0]]]
    described = [corpus.fingerprint(), settings.uses_topics, *values.values(), *departures]
    return hashlib.sha256(json.dumps(described).encode()).hexdigest()


def known_texts(corpus: Corpus) -> list[str]:
    """Returns the texts of `Prepared.documents`, in their order."""
    return [*corpus.train.texts, *corpus.validation.texts, *sorted(corpus.unlabeled)]
