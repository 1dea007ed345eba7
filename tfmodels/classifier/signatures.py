"""The served classifier: raw strings in, answers out."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import keras
import numpy as np
import tensorflow as tf

from tfmodels.classifier.blend import DOUBT_FLOOR, LEAST_FAMILIARITY, doubt_powers
from tfmodels.classifier.calibration import constant_name
from tfmodels.classifier.fitting import Fitted
from tfmodels.classifier.heads import Choice
from tfmodels.classifier.network import Member, Network, Texts
from tfmodels.classifier.readings import Readings
from tfmodels.classifier.served_terms import ServedTerms
from tfmodels.text.features import Cells, FeatureReader
from tfmodels.text.layout import Layout, column, true_places
from tfmodels.text.spelling import Lexicon
from tfmodels.text.tables import QuantizedTable, frozen
from tfmodels.text.tokenizer import Tokens, all_words
from tfmodels.text.vocabulary import UNKNOWN
from tfmodels.topics.inference import TopicInference

_TOPICS_SHOWN = 3
_WORDS_OF_A_TOPIC = 5


@dataclass(frozen=True)
class _Batch:
    """A batch of raw texts, read.

    Attributes:
        tokens: All their tokens.
        ids: Their ids, with typos mended.
        familiarity: `[batch]`, from 0 to 1.
        opening: Which of the tokens the networks read. None for plain texts, which are short and have no new word.
        texts: Those, as each network takes them.
        states: Their states, if the model has an encoder.
    """

    tokens: Tokens
    ids: tf.Tensor
    familiarity: tf.Tensor
    opening: tf.Tensor | None
    texts: list[Texts]
    states: tf.Tensor | None = None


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
        most = preprocessor.tokenizer.max_tokens
        self._opening = min(preprocessor.opening or most, most)
        self._sentences, self._pieces = linear.get("sentences"), linear.get("pieces")
        self._rare = ~fitted.shared[public]
        self._inference = TopicInference.of(preprocessor.topic_model) if preprocessor.topic_model else None
        for network in self._networks:
            network.inference = self._inference

        self.module = module = tf.Module()
        real_words = pretrained.whole_words if pretrained and familiarity else ()
        module.lexicon = Lexicon(preprocessor.vocabulary, real_words, mend=familiarity is not None)
        module.familiarity = frozen(familiarity.table[np.append(public, True)]) if familiarity else None
        module.pretrained = contextual.module if contextual else pretrained
        module.topics = self._inference
        module.terms = ServedTerms(linear["terms"], blend["terms"], most) if "terms" in linear else None
        biases = [blend[name] * linear[name].scores for name in ("prior", "offset") if name in linear]
        self._bias = sum(biases, module.terms.bias if module.terms is not None else 0)
        # A lone network's last layer takes in its weight in the blend, and the bias.
        folded = () if members[1:] else (blend["network"], self._bias)
        self._constants = [pair for network in self._networks for pair in network.constants(*folded)]
        module.tables = [
            QuantizedTable(np.asarray(self._word_rows(*member)), axis=0) for member in members if not contextual
        ]
        module.features, module.evidence = None, None
        if features := preprocessor.features:
            evidence = np.zeros((features.size, len(fitted.heads.classes)), np.float32)
            for (name, kind), span in features.spans.items():
                evidence[span] = blend[key] * linear[key].evidence if (key := f"{kind} {name}") in linear else 0
            module.features, module.evidence = FeatureReader(features), QuantizedTable(evidence)

    def classify(self, texts: tf.Tensor, *columns: tf.Tensor) -> dict[str, tf.Tensor]:
        """The `serving_default` signature."""
        scores = self._score(texts, columns)
        choices, answers = self._heads.choose(scores["logits"], self._allowed), dict[str, dict[str, tf.Tensor]]()
        for name in self._heads.broad_first:
            answers[name] = self._answer(name, choices[name], scores["abstain"])
            if name in self._heads.broader:
                answers[name]["abstain"] |= answers[self._heads.broader[name]]["abstain"] | (
                    answers[name]["label"] == ""
                )
        outputs = {**answers[self._first], "truncated": scores["truncated"]}
        for name, own in answers.items() if len(answers) > 1 else ():
            outputs |= {f"{name}_{key}": value for key, value in own.items() if key != "labels" or "selected" in own}
        return outputs

    def _score(self, texts: tf.Tensor, columns: Sequence[tf.Tensor]) -> dict[str, tf.Tensor]:
        """Returns `_scores`. One test spares short texts of known words all the work on mail, length and new words."""
        tokenizer = self._preprocessor.tokenizer
        read, cut = tokenizer.shorten(texts)
        is_mail = tokenizer.is_mail(read)
        words, rows, positions = all_words(read)
        ids = self.module.lexicon.exact(words)

        def plain() -> dict[str, tf.Tensor]:
            tokens = Tokens(words, Layout.at(rows, positions, tf.size(cut)), cut)
            each = self._as_texts([table(ids) for table in self.module.tables], None, ids, tokens.layout)
            return self._scores(_Batch(tokens, ids, self._familiarity(ids, tokens.layout), None, each), columns)

        def mail() -> dict[str, tf.Tensor]:
            readings = Readings.of(texts, tokenizer)
            exact = self.module.lexicon.exact(readings.tokens.words)
            scores = self._score_any(readings.tokens, exact, [readings.for_each(each) for each in columns])
            return readings.choose(scores, lambda: self._as_trained(scores["logits"]))

        def no_mail() -> dict[str, tf.Tensor]:
            kept = tf.gather(ids, true_places(positions < tokenizer.max_tokens))
            return self._score_any(tokenizer.limit(words, rows, positions, cut), kept, list(columns))

        def other() -> dict[str, tf.Tensor]:
            return tf.cond(tf.reduce_any(is_mail), mail, no_mail)

        if self._contextual is not None:
            return other()
        signs = tf.concat([is_mail, cut, positions >= self._opening, ids <= UNKNOWN], 0)
        return tf.cond(tf.reduce_any(signs, 0), other, plain)

    @functools.cached_property
    def _score_any(self) -> Callable[[Tokens, tf.Tensor, list[tf.Tensor]], dict[str, tf.Tensor]]:
        """`_scores` of any tokens with their exact ids, as a function that is traced and stored once."""
        return tf.function(lambda tokens, ids, columns: self._scores(self._read(tokens, ids), columns), autograph=False)

    def _scores(self, batch: _Batch, columns: Sequence[tf.Tensor]) -> dict[str, tf.Tensor]:
        """Returns the texts' "logits", whether to "abstain" whatever those say, and whether they were "truncated"."""
        logits, unfamiliar = self._logits(batch, self._cells(columns)), batch.familiarity < LEAST_FAMILIARITY
        return {"logits": logits, "abstain": unfamiliar, "truncated": batch.tokens.truncated}

    def _as_trained(self, logits: tf.Tensor) -> tf.Tensor:
        """Returns the first target's probabilities, at a temperature that `calibrate` does not change."""
        own = self._heads.split(logits)[self._first] / self._calibrations[self._first].temperature
        return self._heads.targets[self._first].tensor_probabilities(own)

    def _answer(self, name: str, choice: Choice, abstain: tf.Tensor) -> dict[str, tf.Tensor]:
        target = self._heads.targets[name]
        probabilities = target.tensor_probabilities(choice.logits / self._constant(name, "temperature"))
        confidence = tf.reduce_max(probabilities, axis=1)
        outputs = {
            "label": tf.gather([*target.classes, ""], choice.label),
            "confidence": confidence,
            "abstain": abstain | (confidence < self._constant(name, "abstain_below")),
            "probabilities": probabilities,
            "labels": tf.gather([target.classes], tf.zeros_like(choice.label)),
        }
        if target.multi_label:
            outputs["selected"] = (probabilities >= self._constant(name, "select_from")) & column(~abstain)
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
        batch = self._read(readings.tokens, self.module.lexicon.exact(readings.tokens.words))
        cells, features = self._cells(columns), self._preprocessor.features
        layout, gates = batch.tokens.layout, tf.ones_like(batch.ids, tf.float32)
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
        ids, layout = tf.maximum(self.module.lexicon.exact(tokens.words), UNKNOWN), tokens.layout
        unknown = tf.math.unsorted_segment_sum(tf.gather(self._rare.astype(np.int32), ids), layout.rows, layout.batch)
        topics = {"topics": self._inference.sentence_topics(ids, layout)} if self._inference else {}
        values = self.module.features.describe(columns) if columns else {}
        return {"tokens": layout.lengths, "unknown": unknown, **topics, **values}

    def _read(self, tokens: Tokens, exact: tf.Tensor) -> _Batch:
        found, vocabulary = self.module.lexicon.mend(tokens.words, exact), self._preprocessor.vocabulary
        ids, familiarity = tf.maximum(found, UNKNOWN), self._familiarity(found % (len(vocabulary) + 1), tokens.layout)
        layout, opening = tokens.layout.first(self._opening)
        read = tf.gather(ids, opening)
        if self._contextual is None:
            rows, index = self._any_rows(tokens, read, opening)
            return _Batch(tokens, ids, familiarity, opening, self._as_texts(rows, index, read, layout))
        typed, known = tf.gather(tokens.words, opening), tf.gather(list(vocabulary.words), read)
        mended = tf.where(tf.equal(read, UNKNOWN), typed, known)
        states, too_many_pieces = self._contextual.states(Tokens(mended, layout, tokens.truncated).ragged)
        tokens = tokens._replace(truncated=tokens.truncated | too_many_pieces)
        each = [Texts(self._contextual.vectors(states), None, read, layout)] * len(self._networks)
        return _Batch(tokens, ids, familiarity, opening, each, states)

    def _familiarity(self, ids: tf.Tensor, layout: Layout) -> tf.Tensor:
        if self.module.familiarity is None:
            return tf.cast(layout.lengths > 0, tf.float32)
        sums = tf.math.unsorted_segment_sum(tf.gather(self.module.familiarity, ids), layout.rows, layout.batch)
        familiar, total, content = tf.unstack(sums, 3, axis=1)
        return tf.minimum(tf.math.divide_no_nan(familiar, total), content)

    def _word_rows(self, network: Network, vectors: tf.Tensor) -> tf.Tensor:
        """Returns all that a network needs of some words: their vectors, and beside them any projections."""
        projection = [pair for pair in self._constants if network.projection and pair[0] is network.projection.kernel]
        with keras.StatelessScope(projection):
            return tf.concat([vectors, network.narrow(vectors)], axis=1) if projection else vectors

    def _any_rows(self, tokens: Tokens, ids: tf.Tensor, opening: tf.Tensor) -> tuple[list[tf.Tensor], tf.Tensor]:
        """Returns each network's `_word_rows` of the openings' distinct words, and each token's place in those."""
        size = len(self._preprocessor.vocabulary)
        keys, index = tf.unique(tf.where(tf.equal(ids, UNKNOWN), opening + size, ids))  # a new word's key is its place
        rows = [table(tf.where(keys < size, keys, np.int64(UNKNOWN))) for table in self.module.tables]
        if self.module.pretrained is None:
            return rows, index
        new = true_places(keys >= size)
        pieced = self.module.pretrained(tf.gather(tokens.words, tf.gather(keys, new) - size))
        pairs = zip(rows, (self._word_rows(network, pieced) for network in self._networks), strict=True)
        return [tf.tensor_scatter_nd_update(known, column(new), made) for known, made in pairs], index

    def _as_texts(
        self, rows: Sequence[tf.Tensor], index: tf.Tensor | None, ids: tf.Tensor, layout: Layout
    ) -> list[Texts]:
        texts = []
        for own, network in zip(rows, self._networks, strict=True):
            widths = network.projection and network.projection.kernel.shape
            vectors, narrowed = tf.split(own, widths, axis=1) if widths else (own, None)
            texts.append(Texts(vectors, index, ids, layout, narrowed=narrowed))
        return texts

    def _logits(self, batch: _Batch, cells: Cells | None, gates: tf.Tensor | None = None) -> tf.Tensor:
        """Returns `[batch, classes]`. `[tokens]` gates scale what each token brings."""
        read = None if gates is None else column(tf.gather(gates, batch.opening))
        with keras.StatelessScope(self._constants):
            pairs = zip(self._networks, batch.texts, strict=True)
            each = [network.logits(texts._replace(cells=cells), gates=read) for network, texts in pairs]
        logits = self._blend["network"] * self._heads.average(each) + self._bias if each[1:] else each[0]
        if cells:
            logits += cells.sum(self.module.evidence(cells.ids))
        if self.module.terms is not None:
            typed = None if batch.opening is None else batch.tokens.words
            logits += self.module.terms(batch.ids, batch.tokens.layout, typed, gates)
        if self._pieces is not None:
            words = batch.tokens.words if batch.opening is None else tf.gather(batch.tokens.words, batch.opening)
            sums = self.module.pretrained.sums(words, batch.texts[0].layout, read)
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
