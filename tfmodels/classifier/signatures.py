"""The served classifier: raw strings in, answers out."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfmodels.classifier.blend import DOUBT_FLOOR, DOUBT_POWER, LEAST_FAMILIARITY, Familiarity
from tfmodels.classifier.calibration import Calibration
from tfmodels.classifier.linear.terms import ServedTerms
from tfmodels.classifier.network import Member, Texts, average_logits
from tfmodels.layers.contextual import ContextualVectors
from tfmodels.text.layout import column, true_places
from tfmodels.text.pretrained import PretrainedVectors
from tfmodels.text.spelling import Lexicon
from tfmodels.text.tables import QuantizedTable, frozen
from tfmodels.text.tokenizer import Tokens, tokenize
from tfmodels.text.vocabulary import UNKNOWN
from tfmodels.topics.preprocessor import Preprocessor

_TOPICS_SHOWN = 3
_WORDS_OF_A_TOPIC = 5


class _Words(NamedTuple):
    """What the words of a batch are taken for.

    Attributes:
        found: `[tokens]` ids in the lexicon, with typos mended.
        ids: The same in the vocabulary, to which other real words are unknown.
        spelt: `[batch, classes]`, what the letters of the unknown words tell the linear part.
        index: For each token of the openings, its row in `vectors`.
        vectors: Each member's `[distinct words, width]`; none for a model with an encoder.
        narrowed: Their projections, if the members have a rank.
    """

    found: tf.Tensor
    ids: tf.Tensor
    spelt: tf.Tensor
    index: tf.Tensor
    vectors: list[tf.Tensor]
    narrowed: list[tf.Tensor]


@dataclass(frozen=True)
class _Batch:
    """A batch of raw texts, read.

    Attributes:
        tokens: All their tokens.
        words: What those are taken for.
        familiarity: `[batch]`, from 0 to 1.
        opening: Which of the tokens the networks read.
        texts: Those, as each network takes them.
        states: Their states, if the model has an encoder.
    """

    tokens: Tokens
    words: _Words
    familiarity: tf.Tensor
    opening: tf.Tensor
    texts: list[Texts]
    states: tf.Tensor | None


class ServedClassifier:
    """The tokenizer, topic inference, networks, linear models and calibration, as functions to trace.

    Args:
        preprocessor: The vocabulary, topics and labels.
        members: The networks.
        linear: The linear models, by their names in the blend.
        blend: The weights of those, and of the "network".
        familiarity: None for a model that neither mends typos nor doubts unfamiliar texts.
        calibration: The temperature and the thresholds.
        pretrained: Where new words get their vectors.
        contextual: The encoder whose states stand in for word vectors.

    Attributes:
        module: Holds every variable and table. It holds no Keras object, which the C++ loader could not restore.
    """

    def __init__(
        self,
        preprocessor: Preprocessor,
        members: Sequence[Member],
        linear: Mapping[str, Any],
        blend: Mapping[str, float],
        familiarity: Familiarity | None,
        calibration: Calibration,
        pretrained: PretrainedVectors | None,
        contextual: ContextualVectors | None,
    ):
        self._preprocessor, self._blend, self._calibration = preprocessor, blend, calibration
        self._multi_label, self._contextual = calibration.select_from is not None, contextual
        self._networks, self._probe = [member.network for member in members], linear.get("probe")
        self._constants = [pair for network in self._networks for pair in network.constants()]
        self._bias = sum(blend[name] * linear[name].scores for name in ("prior", "offset") if name in linear)
        self._inference = self._networks[0].inference
        for network in self._networks:
            network.inference = self._inference

        self.module = module = tf.Module()
        real_words = pretrained.whole_words if pretrained and familiarity else ()
        module.lexicon = Lexicon(preprocessor.vocabulary, real_words, mend=familiarity is not None)
        module.familiarity = frozen(familiarity.table) if familiarity else None
        module.pretrained = contextual.module if contextual else pretrained
        module.tables = [QuantizedTable(member.word_vectors) for member in members if not contextual]
        module.narrowed = [
            QuantizedTable(network.narrow(vectors).numpy())
            for network, vectors in members
            if network.projection and not contextual
        ]
        module.topics = self._inference
        module.terms = ServedTerms(linear["terms"], blend["terms"]) if "terms" in linear else None

    def classify(self, texts: tf.Tensor) -> dict[str, tf.Tensor]:
        """The `serving_default` signature. `calibrate` finds its three constants by their names."""
        batch, labels, calibration = self._read(texts), self._preprocessor.labels, self._calibration
        logits = self._logits(batch) / tf.constant(calibration.temperature, name="calibration_temperature")
        probabilities = tf.sigmoid(logits) if self._multi_label else tf.nn.softmax(logits)
        confidence, unfamiliar = tf.reduce_max(probabilities, axis=1), batch.familiarity < LEAST_FAMILIARITY
        threshold = tf.constant(calibration.abstain_below, tf.float32, name="calibration_abstain_below")
        outputs = {
            "label": tf.gather(labels, tf.argmax(logits, axis=1)),
            "confidence": confidence,
            "abstain": unfamiliar | (confidence < threshold),
            "probabilities": probabilities,
            "labels": tf.gather([labels], tf.zeros_like(batch.tokens.layout.lengths)),
            "truncated": batch.tokens.truncated,
        }
        if self._multi_label:
            thresholds = tf.constant(calibration.select_from, tf.float32, name="calibration_select_from")
            outputs["selected"] = (probabilities >= thresholds) & column(~unfamiliar)
            outputs["abstain"] |= ~tf.reduce_any(outputs["selected"], axis=1)
        return outputs

    def explain(self, texts: tf.Tensor) -> dict[str, tf.Tensor]:
        """The `explain` signature. A token's weight is what it brings times the gradient of the label's log-odds."""
        batch = self._read(texts)
        layout, gates = batch.tokens.layout, tf.ones_like(batch.words.ids, tf.float32)
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(gates)
            logits = self._logits(batch, gates) / tf.constant(
                self._calibration.temperature, name="calibration_temperature"
            )
            label = tf.argmax(logits, axis=1)
            chosen = tf.one_hot(label, logits.shape[1])
            log_odds = tf.reduce_sum(logits * chosen, axis=1)
            if not self._multi_label:
                log_odds -= tf.reduce_logsumexp(logits - 1e9 * chosen, axis=1)
        weights = tf.convert_to_tensor(tape.gradient(log_odds, gates))
        places, shape = tf.stack([layout.rows, layout.positions], axis=1), [layout.batch, self._preprocessor.max_tokens]
        return {
            "label": tf.gather(self._preprocessor.labels, label),
            "tokens": tf.tensor_scatter_nd_update(tf.fill(shape, ""), places, batch.tokens.words),
            "weights": tf.scatter_nd(places, weights, shape),
            "topics": self._name_topics(batch.texts[0]),
            "truncated": batch.tokens.truncated,
        }

    def features(self, texts: tf.Tensor) -> dict[str, tf.Tensor]:
        """The `features` signature: what drift is measured by, over whole texts as they were typed."""
        tokens = tokenize(texts, self._preprocessor.max_tokens, self._preprocessor.clean_mail)
        ids, layout = self.module.lexicon.exact(tokens.words), tokens.layout
        ids = tf.where(ids <= np.count_nonzero(self._preprocessor.vocabulary.counts), ids, np.int64(UNKNOWN))
        unknown = tf.math.unsorted_segment_sum(tf.cast(tf.equal(ids, UNKNOWN), tf.int32), layout.rows, layout.batch)
        topics = {"topics": self._inference.sentence_topics(ids, layout)} if self._inference else {}
        return {"tokens": layout.lengths, "unknown": unknown, **topics}

    def _read(self, texts: tf.Tensor) -> _Batch:
        preprocessor = self._preprocessor
        tokens = tokenize(texts, preprocessor.max_tokens, preprocessor.clean_mail)
        whole, exact = tokens.layout, self.module.lexicon.exact(tokens.words)
        layout, opening = whole.first(preprocessor.opening or preprocessor.max_tokens)
        # Most short texts have only known words, and are spared the third of the graph that deals with new ones.
        words = tf.cond(
            tf.reduce_min(exact % len(preprocessor.vocabulary)) > UNKNOWN,
            lambda: self._known_words(tokens, exact, opening),
            lambda: self._any_words(tokens, exact, opening),
        )
        if self.module.familiarity is None:
            familiarity = tf.cast(whole.lengths > 0, tf.float32)
        else:
            weights = tf.gather(self.module.familiarity, words.found)
            sums = tf.math.unsorted_segment_sum(weights, whole.rows, whole.batch)
            familiar, total, content = tf.unstack(sums, 3, axis=1)
            familiarity = tf.minimum(tf.math.divide_no_nan(familiar, total), content)
        read, vectors, states = tf.gather(words.ids, opening), words.vectors, None
        if self._contextual is not None:
            mended = tf.gather(list(preprocessor.vocabulary.words), read)
            mended = tf.where(tf.equal(read, UNKNOWN), tf.gather(tokens.words, opening), mended)
            states, too_many_pieces = self._contextual.states(Tokens(mended, layout, tokens.truncated).ragged)
            tokens = tokens._replace(truncated=tokens.truncated | too_many_pieces)
            vectors = [self._contextual.vectors(states)] * len(self._networks)
        pairs = itertools.zip_longest(vectors, words.narrowed)
        each = [Texts(wide, words.index, read, layout, narrowed=narrowed) for wide, narrowed in pairs]
        return _Batch(tokens, words, familiarity, opening, each, states)

    def _known_words(self, tokens: Tokens, ids: tf.Tensor, opening: tf.Tensor) -> _Words:
        distinct, index = tf.unique(opening if self._contextual else tf.gather(ids, opening))
        spelt = tf.zeros([tokens.layout.batch, len(self._preprocessor.labels)])
        return _Words(ids, ids, spelt, index, *self._stored(distinct))

    def _stored(self, ids: tf.Tensor) -> tuple[list[tf.Tensor], list[tf.Tensor]]:
        return [table(ids) for table in self.module.tables], [table(ids) for table in self.module.narrowed]

    def _any_words(self, tokens: Tokens, exact: tf.Tensor, opening: tf.Tensor) -> _Words:
        found, size = self.module.lexicon.mend(tokens.words, exact), len(self._preprocessor.vocabulary)
        ids = found % size
        read = tf.gather(ids, opening)
        # A new word's key is its place, after all the ids.
        keys, index = tf.unique(
            opening if self._contextual else tf.where(tf.equal(read, UNKNOWN), opening + size, read)
        )
        vectors, narrowed = self._stored(tf.where(keys < size, keys, np.int64(UNKNOWN)))
        if vectors and self.module.pretrained is not None:
            new = true_places(keys >= size)
            pieced = self.module.pretrained(tf.gather(tokens.words, tf.gather(keys, new) - size))
            vectors = [tf.tensor_scatter_nd_update(known, column(new), pieced) for known in vectors]
            with keras.StatelessScope(self._constants):
                narrowed = [
                    tf.tensor_scatter_nd_update(known, column(new), network.narrow(pieced))
                    for known, network in zip(narrowed, self._networks, strict=False)
                ]
        return _Words(found, ids, self._spell(tokens, ids), index, vectors, narrowed)

    def _spell(self, tokens: Tokens, ids: tf.Tensor, gates: tf.Tensor | None = None) -> tf.Tensor:
        if self.module.terms is None:
            return tf.zeros([tokens.layout.batch, len(self._preprocessor.labels)])
        new = true_places(tf.equal(ids, UNKNOWN))
        words, rows = tf.gather(tokens.words, new), tf.gather(tokens.layout.rows, new)
        return self.module.terms.spell(
            words, rows, tokens.layout.batch, None if gates is None else tf.gather(gates, new)
        )

    def _logits(self, batch: _Batch, gates: tf.Tensor | None = None) -> tf.Tensor:
        """Returns `[batch, classes]`. `[tokens]` gates scale what each token brings."""
        read = None if gates is None else column(tf.gather(gates, batch.opening))
        with keras.StatelessScope(self._constants):
            each = [
                network.logits(texts, gates=read) for network, texts in zip(self._networks, batch.texts, strict=True)
            ]
        logits = self._blend["network"] * average_logits(each, self._multi_label) + self._bias
        if self.module.terms is not None:
            spelt = batch.words.spelt if gates is None else self._spell(batch.tokens, batch.words.ids, gates)
            logits += self.module.terms(batch.words.ids, batch.tokens.layout, spelt, gates)
        if self._probe is not None:
            states, layout = batch.states if read is None else batch.states * read, batch.texts[0].layout
            sums = tf.math.unsorted_segment_sum(states, layout.rows, layout.batch)
            logits += self._blend["probe"] * self._probe.serve(sums)
        if self._multi_label or self.module.familiarity is None:
            return logits
        return logits * column(tf.maximum(batch.familiarity, DOUBT_FLOOR) ** DOUBT_POWER)

    def _name_topics(self, texts: Texts) -> tf.Tensor:
        """Returns each text's leading topics by their top words, with "" for those that it hardly has."""
        if self._inference is None:
            return tf.fill([texts.layout.batch, _TOPICS_SHOWN], "")
        names = [", ".join(words[:_WORDS_OF_A_TOPIC]) for words in self._preprocessor.topics["top_words"]]
        mixtures = self._inference.sentence_topics(texts.ids, texts.layout)
        shares, topics = tf.math.top_k(tf.pad(mixtures, [[0, 0], [0, _TOPICS_SHOWN]]), _TOPICS_SHOWN)
        shown = (shares >= 0.25 * shares[:, :1]) & column(texts.layout.lengths > 0)
        return tf.where(shown, tf.gather(names + [""] * _TOPICS_SHOWN, topics), "")
