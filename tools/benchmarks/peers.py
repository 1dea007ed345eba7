"""The classifiers that a user might pick instead. Needs the `benchmark` extra."""

import pickle
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import fasttext
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from tfmodels.data.copies import bucket
from tfmodels.data.corpus import Corpus, Rows
from tfmodels.settings import DEFAULT_VECTORS

Predict = Callable[[Sequence[str]], Sequence[str]]
Peer = Callable[[Corpus, Path], Predict]
"""Fits a corpus, and saves its model under `model` in an empty folder."""

_TOKEN = r"\w+|[^\w\s]"

sys.modules["triton"] = None  # PyTorch's GPU compiler has an LLVM that crashes beside TensorFlow's


def svm(corpus: Corpus, folder: Path, *, stop_words: bool = False) -> Predict:
    """A linear SVM on the TF-IDF of words and pairs, or of words without English stop words."""
    options = {"stop_words": "english"} if stop_words else {"token_pattern": _TOKEN, "ngram_range": (1, 2)}
    model = make_pipeline(TfidfVectorizer(sublinear_tf=True, **options), LinearSVC(random_state=0))
    model.fit(*_columns(corpus.train, corpus.validation))
    (folder / "model").write_bytes(pickle.dumps(model))
    return model.predict


def characters(corpus: Corpus, folder: Path) -> Predict:
    """A linear SVM on the TF-IDF of character 2- to 5-grams within words, or for Chinese of any 1- to 3-grams."""
    options, rows = {"analyzer": "char_wb", "ngram_range": (2, 5)}, (corpus.train, corpus.validation)
    if corpus.name.endswith("_zh"):  # Its validation rows are as many again, and no other model learns from them.
        options, rows = {"analyzer": "char", "ngram_range": (1, 3)}, rows[:1]
    model = make_pipeline(TfidfVectorizer(sublinear_tf=True, **options), LinearSVC(random_state=0))
    return model.fit(*_columns(*rows)).predict


def fast_text(corpus: Corpus, folder: Path) -> Predict:
    """Words and pairs in fastText, for the number of epochs that does best on the validation rows."""

    def spaced(text: str) -> str:
        return " ".join(re.findall(_TOKEN, text.lower()))

    def written(*parts: Rows) -> str:
        rows = sorted(zip(*_columns(*parts), strict=True), key=lambda row: bucket(row[0]))  # fastText never shuffles
        (folder / "rows.txt").write_text("".join(f"__label__{b} {spaced(a)}\n" for a, b in rows), encoding="utf-8")
        return str(folder / "rows.txt")

    def fit(epochs: int, *parts: Rows) -> fasttext.FastText._FastText:
        # Each thread initialises a tenth of the table. With fewer, some runs score points lower.
        options = {"lr": 0.5, "wordNgrams": 2, "bucket": 200_000, "thread": 10, "verbose": 0}
        return fasttext.train_supervised(written(*parts), epoch=epochs, **options)

    epochs = max((5, 25, 100), key=lambda epochs: fit(epochs, corpus.train).test(written(corpus.validation))[1])
    model = fit(epochs, corpus.train, corpus.validation)
    model.save_model(str(folder / "model"))
    return lambda texts: [name.removeprefix("__label__") for (name,) in model.predict(list(map(spaced, texts)))[0]]


def model2vec(corpus: Corpus, folder: Path, vectors: Callable[[], str]) -> Predict:
    """The classifier of model2vec at its defaults, over the static model that `vectors` names."""
    from model2vec import StaticModel
    from model2vec.train import StaticModelForClassification  # loads PyTorch, which the other peers do without

    classifier = StaticModelForClassification.from_static_model(model=StaticModel.from_pretrained(vectors()))
    texts, labels = _columns(corpus.validation)
    pipeline = classifier.fit(*_columns(corpus.train), X_val=texts, y_val=labels).to_pipeline()
    pipeline.save_pretrained(str(folder / "model"))
    return lambda texts: pipeline.predict(list(texts))


def distilled(cache: Path) -> str:
    """Returns the folder of a static model that model2vec has distilled from MiniLM."""
    folder = cache / "distilled"
    if not folder.exists():
        from model2vec.distill import distill

        distill(DEFAULT_VECTORS).save_pretrained(folder)
    return str(folder)


def _columns(*parts: Rows) -> tuple[list[str], list[str]]:
    return [text for rows in parts for text in rows.texts], [name for rows in parts for (name,) in rows.labels]
