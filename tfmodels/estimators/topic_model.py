"""The Biterm Topic Model as a scikit-learn transformer."""

import io
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from tfmodels.data.corpus import Corpus, Rows
from tfmodels.estimators.base import ExportedEstimator, as_texts, settings_from
from tfmodels.exports.loading import ServedModel
from tfmodels.quiet import load_tensorflow
from tfmodels.settings import completed

if TYPE_CHECKING:
    from tfmodels.layers.text_topics import TextTopics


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

    def __init__(
        self,
        *,
        n_topics: int = 20,
        max_iter: int = 200,
        settings: Mapping[str, Any] | None = None,
        random_state: Any = 0,
    ):
        self.n_topics = n_topics
        self.max_iter = max_iter
        self.settings = settings
        self.random_state = random_state

    def fit(self, X: Iterable[str], y: Any = None) -> Self:
        """Learns topics from texts. `y` is ignored."""
        named = {"model": "btm", "topics": self.n_topics, "topic_sweeps": self.max_iter}
        self._fit(Corpus("X", Rows(as_texts(X))), settings_from(named, self.settings, self.random_state))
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
        from tfmodels.btm.parameters import TopicModel
        from tfmodels.layers.text_topics import TextTopics

        settings = completed(self._model.metadata["settings"])
        # The first release stored only the words that have topics.
        stored = self._files.get("assets.extra/vocabulary.txt")
        words = stored.decode().split("\n") if stored else ["", *self.vocabulary_]
        rows = {word: row for row, word in enumerate(words)}
        phi = np.zeros((len(words), len(self.components_)), np.float32)
        phi[[rows[word] for word in self.vocabulary_]] = self.components_.T
        theta = self.transform([""])[0]
        model = TopicModel(theta, phi, settings["topic_window"])
        return TextTopics(words, model, settings["max_tokens"], settings["clean_mail"])

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Returns the names of the columns of `transform`."""
        check_is_fitted(self)
        return np.array([f"topic_{topic}" for topic in range(len(self.top_words_))], dtype=object)

    @classmethod
    def _from_model(cls, model: ServedModel) -> Self:
        others = completed(model.metadata["settings"])
        named = {"n_topics": "topics", "max_iter": "topic_sweeps", "random_state": "seed"}
        arguments = {argument: others.pop(setting) for argument, setting in named.items()}
        return super()._from_model(model).set_params(**arguments, settings=others)

    def _adopt(self, model: ServedModel) -> None:
        super()._adopt(model)
        self.components_ = np.load(io.BytesIO(self._files["assets.extra/topic_words.npy"]), allow_pickle=False)
        self.vocabulary_ = np.array(self._files["assets.extra/words.txt"].decode().split("\n"), dtype=object)
        self.top_words_: list[list[str]] = model.metadata["top_words"]
        self.coherence_ = np.array(model.metadata["coherence"])
