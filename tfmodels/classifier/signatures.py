"""The served classifier: raw strings in, answers out."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfmodels.classifier.blend import DOUBT_FLOOR, LEAST_FAMILIARITY, doubt_powers
from tfmodels.classifier.calibration import constant_name
from tfmodels.classifier.fitting import Fitted
from tfmodels.classifier.heads import Choice
from tfmodels.classifier.network import Member, Texts
from tfmodels.classifier.readings import Readings
from tfmodels.classifier.served_terms import ServedTerms
from tfmodels.text.features import Cells, FeatureReader
from tfmodels.text.layout import column, true_places
from tfmodels.text.spelling import Lexicon
from tfmodels.text.tables import QuantizedTable, frozen
from tfmodels.text.tokenizer import Tokens
from tfmodels.text.vocabulary import UNKNOWN
from tfmodels.topics.inference import TopicInference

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

    It knows only the public words. Any other is read as a new word.

    Attributes:
        module: Holds every variable and table. It holds no Keras object, which the C++ loader could not restore.
    """

    def __init__(self, fitted: Fitted):
        public, pretrained, contextual, blend = fitted.public, fitted.pretrained, fitted.encoder, fitted.blend
        linear, familiarity = fitted.ensemble.linear, fitted.ensemble.familiarity
        members = [
            Member(fit.member.network, fit.member.word_vectors[public].astype("f")) for fit in fitted.ensemble.members
        ]
        self._preprocessor = preprocessor = fitted.preprocessor.keeping(public)
        self._heads, self._blend, self._calibrations = fitted.heads, blend, fitted.calibrations
        self._allowed, self._first = fitted.ensemble.allowed, next(iter(fitted.heads.targets))
        self._networks, self._contextual = [member.network for member in members], contextual
        self._constants = [pair for network in self._networks for pair in network.constants()]
        self._sentences, self._pieces = linear.get("sentences"), linear.get("pieces")
        self._bias = sum(blend[name] * linear[name].scores for name in ("prior", "offset") if name in linear)
        self._rare = ~fitted.shared[public]
        self._inference = TopicInference.of(preprocessor.topic_model) if preprocessor.topic_model else None
        for network in self._networks:
            network.inference = self._inference

        self.module = module = tf.Module()
        real_words = pretrained.whole_words if pretrained and familiarity else ()
        module.lexicon = Lexicon(preprocessor.vocabulary, real_words, mend=familiarity is not None)
        module.familiarity = frozen(familiarity.table[np.append(public, True)]) if familiarity else None
        module.pretrained = contextual.module if contextual else pretrained
        module.tables = [QuantizedTable(member.word_vectors) for member in members if not contextual]
        module.narrowed = [
            QuantizedTable(network.narrow(vectors).numpy())
            for network, vectors in members
            if network.projection and not contextual
        ]
        module.topics = self._inference
        module.terms = ServedTerms(linear["terms"], blend["terms"]) if "terms" in linear else None
        module.features, module.evidence = None, None
        if features := preprocessor.features:
            evidence = np.zeros((features.size, len(fitted.heads.classes)), np.float32)
            for (name, kind), span in features.spans.items():
                evidence[span] = blend[key] * linear[key].evidence if (key := f"{kind} {name}") in linear else 0
            module.features, module.evidence = FeatureReader(features), QuantizedTable(evidence)

    def classify(self, texts: tf.Tensor, *columns: tf.Tensor) -> dict[str, tf.Tensor]:
        """The `serving_default` signature."""
        readings = Readings.of(texts, self._preprocessor.tokenizer)
        batch = self._read(readings.tokens)
        logits = self._logits(batch, self._cells([readings.for_each(each) for each in columns]))
        choices = self._heads.choose(logits, self._allowed)
        answers, unfamiliar = dict[str, dict[str, tf.Tensor]](), batch.familiarity < LEAST_FAMILIARITY
        for name in self._heads.broad_first:
            answers[name] = self._answer(name, choices[name], unfamiliar, texts)
            if name in self._heads.broader:
                answers[name]["abstain"] |= answers[self._heads.broader[name]]["abstain"] | (
                    answers[name]["label"] == ""
                )
        outputs = {**answers[self._first], "truncated": batch.tokens.truncated}
        for name, own in answers.items() if len(answers) > 1 else ():
            outputs |= {f"{name}_{key}": value for key, value in own.items() if key != "labels" or "selected" in own}
        by_reading = {name: value for name, value in outputs.items() if not name.endswith("labels")}
        return outputs | readings.choose(by_reading, lambda: self._as_trained(logits))

    def _as_trained(self, logits: tf.Tensor) -> tf.Tensor:
        """Returns the first target's probabilities, at a temperature that `calibrate` does not change."""
        own = self._heads.split(logits)[self._first] / self._calibrations[self._first].temperature
        return self._heads.targets[self._first].tensor_probabilities(own)

    def _answer(self, name: str, choice: Choice, unfamiliar: tf.Tensor, texts: tf.Tensor) -> dict[str, tf.Tensor]:
        target = self._heads.targets[name]
        probabilities = target.tensor_probabilities(choice.logits / self._constant(name, "temperature"))
        confidence = tf.reduce_max(probabilities, axis=1)
        outputs = {
            "label": tf.gather([*target.classes, ""], choice.label),
            "confidence": confidence,
            "abstain": unfamiliar | (confidence < self._constant(name, "abstain_below")),
            "probabilities": probabilities,
            "labels": tf.gather([target.classes], tf.zeros_like(texts, tf.int32)),
        }
        if target.multi_label:
            outputs["selected"] = (probabilities >= self._constant(name, "select_from")) & column(~unfamiliar)
            outputs["abstain"] |= ~tf.reduce_any(outputs["selected"], axis=1)
        return outputs

    def _constant(self, name: str, field: str) -> tf.Tensor:
        """Returns a number of a target's calibration, under the name by which `calibrate` finds it."""
        place = list(self._heads.targets).index(name)
        return tf.constant(getattr(self._calibrations[name], field), tf.float32, name=constant_name(place, field))

    def _cells(self, columns: Sequence[tf.Tensor]) -> Cells | None:
        return self.module.features(columns) if columns else None

    def explain(self, texts: tf.Tensor, *columns: tf.Tensor) -> dict[str, tf.Tensor]:
        """The `explain` signature, for the first target's label.

        The weight of a token or a feature is what it brings times the gradient of the label's log-odds.
        """
        readings = Readings.of(texts, self._preprocessor.tokenizer)
        columns = tuple(map(readings.for_each, columns))
        batch, cells, features = self._read(readings.tokens), self._cells(columns), self._preprocessor.features
        layout, gates = batch.tokens.layout, tf.ones_like(batch.words.ids, tf.float32)
        column_gates = [tf.ones_like(each, tf.float32) for each in columns]
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch([gates, *column_gates])
            if cells:
                cells = Cells(cells.ids, cells.shares * tf.stack([column_gates[owner] for owner in features.owners], 1))
            logits = self._logits(batch, cells, gates)
            label, own = (
                self._heads.choose(logits, self._allowed)[self._first].label,
                self._heads.split(logits)[self._first],
            )
            own, target = own / self._constant(self._first, "temperature"), self._heads.targets[self._first]
            log_odds = target.tensor_log_odds(own, tf.one_hot(label, len(target.classes)))
        weights, *column_weights = map(tf.convert_to_tensor, tape.gradient(log_odds, [gates, *column_gates]))
        places = tf.stack([layout.rows, layout.positions], axis=1)
        shape = [layout.batch, self._preprocessor.tokenizer.max_tokens]
        outputs = {
            **{f"{name}_weight": each for name, each in zip(features.names, column_weights, strict=True)},
            "label": tf.gather([*target.classes, ""], label),
            "tokens": tf.tensor_scatter_nd_update(tf.fill(shape, ""), places, batch.tokens.words),
            "weights": tf.scatter_nd(places, weights, shape),
            "topics": self._name_topics(batch.texts[0]),
            "truncated": batch.tokens.truncated,
        }
        return readings.choose(outputs, lambda: self._as_trained(logits))

    def features(self, texts: tf.Tensor, *columns: tf.Tensor) -> dict[str, tf.Tensor]:
        """The `features` signature: what drift is measured by, over whole texts as they were typed."""
        tokens = self._preprocessor.tokenizer(texts)
        ids, layout = self.module.lexicon.exact(tokens.words), tokens.layout
        ids %= len(self._rare)  # other real words have the id after the last
        unknown = tf.math.unsorted_segment_sum(tf.gather(self._rare.astype(np.int32), ids), layout.rows, layout.batch)
        topics = {"topics": self._inference.sentence_topics(ids, layout)} if self._inference else {}
        values = self.module.features.describe(columns) if columns else {}
        return {"tokens": layout.lengths, "unknown": unknown, **topics, **values}

    def _read(self, tokens: Tokens) -> _Batch:
        preprocessor = self._preprocessor
        whole, exact = tokens.layout, self.module.lexicon.exact(tokens.words)
        layout, opening = whole.first(preprocessor.opening or preprocessor.tokenizer.max_tokens)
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
        spelt = tf.zeros([tokens.layout.batch, len(self._heads.classes)])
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
            return tf.zeros([tokens.layout.batch, len(self._heads.classes)])
        new = true_places(tf.equal(ids, UNKNOWN))
        words, rows = tf.gather(tokens.words, new), tf.gather(tokens.layout.rows, new)
        return self.module.terms.spell(
            words, rows, tokens.layout.batch, None if gates is None else tf.gather(gates, new)
        )

    def _logits(self, batch: _Batch, cells: Cells | None, gates: tf.Tensor | None = None) -> tf.Tensor:
        """Returns `[batch, classes]`. `[tokens]` gates scale what each token brings."""
        read = None if gates is None else column(tf.gather(gates, batch.opening))
        with keras.StatelessScope(self._constants):
            pairs = zip(self._networks, batch.texts, strict=True)
            each = [network.logits(texts._replace(cells=cells), gates=read) for network, texts in pairs]
        logits = self._blend["network"] * self._heads.average(each) + self._bias
        if cells:
            logits += cells.sum(self.module.evidence(cells.ids))
        if self.module.terms is not None:
            spelt = batch.words.spelt if gates is None else self._spell(batch.tokens, batch.words.ids, gates)
            logits += self.module.terms(batch.words.ids, batch.tokens.layout, spelt, gates)
        if self._pieces is not None:
            sums = self.module.pretrained.sums(
                tf.gather(batch.tokens.words, batch.opening), batch.texts[0].layout, read
            )
            logits += self._blend["pieces"] * self._pieces.serve(sums)
        if self._sentences is not None:
            states, layout = batch.states if read is None else batch.states * read, batch.texts[0].layout
            sums = tf.math.unsorted_segment_sum(states, layout.rows, layout.batch)
            logits += self._blend["sentences"] * self._sentences.serve(sums)
        if not (powers := doubt_powers(self._heads)).any() or self.module.familiarity is None:
            return logits
        return logits * column(tf.maximum(batch.familiarity, DOUBT_FLOOR)) ** powers

    def _name_topics(self, texts: Texts) -> tf.Tensor:
        """Returns each text's leading topics by their top words, with "" for those that it hardly has."""
        if self._inference is None:
            return tf.fill([texts.layout.batch, _TOPICS_SHOWN], "")
        names = [", ".join(words[:_WORDS_OF_A_TOPIC]) for words in self._preprocessor.topics["top_words"]]
        mixtures = self._inference.sentence_topics(texts.ids, texts.layout)
        shares, topics = tf.math.top_k(tf.pad(mixtures, [[0, 0], [0, _TOPICS_SHOWN]]), _TOPICS_SHOWN)
        shown = (shares >= 0.25 * shares[:, :1]) & column(texts.layout.lengths > 0)
        return tf.where(shown, tf.gather(names + [""] * _TOPICS_SHOWN, topics), "")
