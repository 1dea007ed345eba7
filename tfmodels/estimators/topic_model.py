"""The Biterm Topic Model as a scikit-learn transformer."""

import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from tfmodels.data.corpus import Corpus, Rows
from tfmodels.estimators.base import ExportedEstimator, as_texts
from tfmodels.exports.loading import ServedModel
from tfmodels.system.quiet import load_tensorflow

if TYPE_CHECKING:
    from tfmodels.layers.text_topics import TextTopics


@dataclass(kw_only=True, eq=False, repr=False)
class BitermTopicModel(TransformerMixin, ExportedEstimator):
    """Topics of short texts, learned from pairs of nearby words (Yan et al., 2013).

    Args:
        n_topics: The number of topics.
        max_iter: The number of Gibbs sweeps.
        settings: Any other settings, by name.
        random_state: The seed.

    Attributes:
        components_: `[topics, words]`, p(w|z).
        vocabulary_: The words of those columns.
        top_words_: For each topic, the ten words that tell it from the others.
        coherence_: `[topics]`, the mean NPMI of those words in the training texts.
    """

    _SETTING_NAMES: ClassVar = {"n_topics": "topics", "max_iter": "topic_sweeps", "random_state": "seed"}

    n_topics: int = 20
    max_iter: int = 200
    settings: Mapping[str, Any] | None = None
    random_state: Any = 0

    def fit(self, X: Iterable[str], y: Any = None) -> Self:
        """Learns topics from texts. `y` is ignored."""
        self._fit(Corpus.of("X", Rows(as_texts(X))), self._make_settings(model="btm"))
        return self

    def transform(self, X: Iterable[str]) -> np.ndarray:
        """Returns `[texts, topics]`, each text's topic distribution."""
        return self._model.run(as_texts(X), outputs=["topics"])["topics"]

    def as_layer(self) -> "TextTopics":
        """Returns a Keras layer from strings to `(token_ids, word_topics, sentence_topics)`, for TopCNN and TopLSTM.

        Id 0 is padding, 1 is any unknown word, and the layer's `vocabulary_size` is the number of ids. Its sentence
        topics are those of `transform`.
        """
        load_tensorflow()
        from tfmodels.layers.text_topics import TextTopics
        from tfmodels.text.tokenizer import Tokenizer
        from tfmodels.topics.model import TopicModel

        settings = self._model.metadata["settings"]
        stored = self._files[f"assets.extra/{self._model.metadata['vocabulary']}"]
        words = ["", *filter(None, stored.decode().split("\n"))]
        rows = {word: row for row, word in enumerate(words)}
        phi = np.zeros((len(words), len(self.components_)), np.float32)
        phi[[rows[word] for word in self.vocabulary_]] = self.components_.T
        theta = self.transform([""])[0]
        model = TopicModel(theta, phi, settings["topic_window"])
        return TextTopics(words, model, Tokenizer.from_config(self._model.metadata["tokenizer"]))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Returns the names of the columns of `transform`."""
        check_is_fitted(self)
        return np.array([f"topic_{topic}" for topic in range(len(self.top_words_))], dtype=object)

    def _adopt(self, model: ServedModel) -> None:
        super()._adopt(model)
        self.components_ = np.load(io.BytesIO(self._files["assets.extra/topic_words.npy"]), allow_pickle=False)
        self.vocabulary_ = np.array(self._files["assets.extra/words.txt"].decode().split("\n"), dtype=object)
        self.top_words_: list[list[str]] = model.metadata["top_words"]
        self.coherence_ = np.array(model.metadata["coherence"])
