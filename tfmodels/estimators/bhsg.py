"""BHSG as a scikit-learn transformer that also searches."""

import numbers
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin

from tfmodels.data.corpus import Corpus, Rows
from tfmodels.errors import TfmodelsError, warn
from tfmodels.estimators.base import ExportedEstimator, as_texts, settings_from
from tfmodels.exports.loading import ServedModel
from tfmodels.quiet import load_tensorflow
from tfmodels.settings import completed


class BHSG(TransformerMixin, ExportedEstimator):
    """Document embeddings learned without labels (Zheng et al.), and search of the texts they were learned from.

    Args:
        n_components: The width of an embedding.
        representation: The topic embedding "t", the mean word vector "w", or the context vector "d".
        epochs: Passes over the texts. None takes more for a small corpus.
        settings: Any other settings, by name.
        random_state: The seed.
    """

    def __init__(
        self,
        *,
        n_components: int = 400,
        representation: str = "t",
        epochs: int | None = None,
        settings: Mapping[str, Any] | None = None,
        random_state: Any = 0,
    ):
        self.n_components = n_components
        self.representation = representation
        self.epochs = epochs
        self.settings = settings
        self.random_state = random_state

    def fit(self, X: Iterable[str], y: Any = None, *, ids: Iterable[Any] | None = None) -> Self:
        """Learns from texts and indexes them, under `ids` or else their positions. `y` is ignored."""
        rows = _as_rows(X, ids)
        named = {"dimensions": self.n_components, "representation": self.representation, "epochs": self.epochs}
        settings = settings_from({"model": "bhsg", **named}, self.settings, self.random_state)
        self._fit(Corpus("X", rows), settings)
        return self

    def add(self, X: Iterable[str], *, ids: Iterable[Any] | None = None) -> Self:
        """Indexes more texts without training. One with an indexed id replaces that row; positions go on counting."""
        model, rows = self._model, _as_rows(X, ids)
        load_tensorflow()
        from tfmodels.bhsg.search.adding import add_rows

        with tempfile.TemporaryDirectory() as scratch:
            add_rows(model, self._unpack(f"{scratch}/old"), rows, Path(scratch, "new"))
            self._adopt(ServedModel(Path(scratch, "new")))
        return self

    def transform(self, X: Iterable[str]) -> np.ndarray:
        """Returns `[texts, n_components]` unit vectors; zeros for a text with no known word."""
        return self._run(as_texts(X), "serving_default")["embedding"]

    def search(self, queries: Iterable[str], *, top: int = 10, hybrid: bool = False) -> dict[str, np.ndarray]:
        """Finds the indexed texts closest to each query.

        Args:
            queries: The queries.
            top: How many results to return for each, up to 100.
            hybrid: Whether to mix keyword matching into the cosine.

        Returns:
            "ids" (strings) and "scores", both `[queries, top]`, best first and padded with "" and 0.
        """
        outputs = self._run(as_texts(queries, "queries"), "search_hybrid" if hybrid else "search")
        most = outputs["ids"].shape[1]
        if not isinstance(top, numbers.Integral) or not 1 <= top <= most:
            raise TfmodelsError(f"top must be a whole number from 1 to {most}; received {top!r}.")
        return {name: outputs[name][:, :top] for name in ("ids", "scores")}

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Returns the names of the columns of `transform`."""
        width = self._model.metadata["settings"]["dimensions"]
        return np.array([f"bhsg_{column}" for column in range(width)], dtype=object)

    def _run(self, texts: list[str], signature: str) -> dict[str, np.ndarray]:
        outputs = self._model.run(texts, signature)
        if cut := int(outputs["truncated"].sum()):
            warn(f"{cut:,} of {len(texts):,} texts were cut short; see the max_tokens setting.")
        return outputs

    @classmethod
    def _from_model(cls, model: ServedModel) -> Self:
        others = completed(model.metadata["settings"])
        named = {"n_components": "dimensions", "representation": "representation", "epochs": "epochs"}
        arguments = {argument: others.pop(setting) for argument, setting in {**named, "random_state": "seed"}.items()}
        return super()._from_model(model).set_params(**arguments, settings=others)


def _as_rows(X: Iterable[str], ids: Iterable[Any] | None) -> Rows:
    texts, names = as_texts(X), None if ids is None else [str(name) for name in ids]
    if names is not None and (len(names) != len(texts) or "" in names):
        raise TfmodelsError(f"ids must hold a non-empty id for each of {len(texts)} texts; received {len(names)}.")
    return Rows(texts, ids=names)
