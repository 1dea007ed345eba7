"""Times the paper's networks in training, beside the same networks built from stock Keras layers.

The stock networks are padded to each batch's longest text, and are handed their words' topics ready-made.
Run it on a quiet machine: python -m tools.benchmarks.training
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from tfmodels.classifier.dataset import Batch, Dataset
from tfmodels.classifier.embeddings import Embeddings, initial_embeddings
from tfmodels.classifier.heads import Heads
from tfmodels.classifier.target import Target
from tfmodels.classifier.trainer import Learner
from tfmodels.data.corpus import Part
from tfmodels.data.loading import load_corpus
from tfmodels.data.source import Source
from tfmodels.settings import DEFAULT_VECTORS, ClassifierSettings, make_settings
from tfmodels.text.layout import Layout
from tfmodels.text.pretrained import load_pretrained
from tfmodels.topics.dataset import prepare
from tfmodels.topics.inference import TopicInference
from tfmodels.training.run_folder import RunFolder
from tfmodels.training.strategy import make_strategy
from tools.benchmarks.measure_classifiers import times_as_fast


def stock_network(settings: ClassifierSettings, start: Embeddings, classes: int) -> keras.Model:
    """Returns the compiled network."""
    layers, (words, width) = keras.layers, start.words.shape
    ids = keras.Input((None,), dtype="int32")
    word_topics, sentence_topics = keras.Input((None, settings.topics)), keras.Input((settings.topics,))
    embed_topics = layers.Dense(width, use_bias=False)
    joined = layers.Concatenate()([layers.Embedding(words, width)(ids), embed_topics(word_topics)])
    if settings.model == "topcnn":
        limit = keras.constraints.MaxNorm(settings.max_norm, axis=[0, 1])
        maps = [
            layers.Conv1D(settings.filters, n, activation="relu", kernel_constraint=limit)
            for n in settings.filter_widths
        ]
        composed = [layers.GlobalMaxPooling1D()(convolve(joined)) for convolve in maps]
    else:
        composed = [layers.LSTM(width)(joined, mask=keras.ops.not_equal(ids, 0))]
    features, limit = (
        layers.Concatenate()([*composed, embed_topics(sentence_topics)]),
        keras.constraints.MaxNorm(settings.max_norm),
    )
    for units in settings.dense_units:
        features = layers.Dense(units, "relu", kernel_constraint=limit)(features)
    logits = layers.Dense(classes, kernel_constraint=limit)(layers.Dropout(settings.dropout)(features))
    network = keras.Model([ids, word_topics, sentence_topics], logits)
    network.compile(keras.optimizers.Adadelta(1.0), keras.losses.CategoricalCrossentropy(from_logits=True))
    return network


def padded(batches: tf.data.Dataset, start: Embeddings, shortest: int) -> tf.data.Dataset:
    """Returns the batches as the stock network takes them, held in memory."""
    inference = TopicInference.of(start.topic_model)

    def pad(batch: Batch) -> tuple:
        length = tf.maximum(tf.reduce_max(batch.lengths), shortest)
        ids, topics = (
            tf.RaggedTensor.from_row_lengths(values, batch.lengths).to_tensor(
                shape=tf.stack([-1, length, *values.shape[1:]])
            )
            for values in (batch.ids, inference.topics(batch.ids, Layout.of(batch.lengths), batch.topics)[0])
        )
        return (
            tf.ensure_shape(ids, [None, None]),
            tf.ensure_shape(topics, [None, None, batch.topics.shape[1]]),
            batch.topics,
        ), batch.truth

    return batches.map(pad).cache()


def compare(dataset: str, model: str, steps: int, rounds: int) -> np.ndarray:
    """Returns each round's seconds for `steps` steps of the stock network and of ours."""
    settings = make_settings({"model": model, "preset": "paper", "topic_sweeps": 5, "topic_embedding": "additive"})
    corpus, strategy = load_corpus(Source(dataset=dataset)), make_strategy(1)
    with tempfile.TemporaryDirectory() as records:
        prepared = prepare(corpus, settings, RunFolder(records))
        preprocessor = prepared.preprocessor
        vectors = load_pretrained(DEFAULT_VECTORS, preprocessor.vocabulary, settings.vector_width)
        start = initial_embeddings(prepared, vectors, np.ones(len(preprocessor.vocabulary), bool), False, settings)
        target, weights = Target(preprocessor.labels), np.ones(len(corpus.rows))
        sizes = len(target.classes), settings.topics
        reader = Dataset(RunFolder(records).records, *sizes, corpus.parts, weights, corpus.numbers(Part.TRAIN))

        def epoch(context: tf.distribute.InputContext) -> tf.data.Dataset:
            return reader.training(context, batch_size=settings.batch_size, steps=steps, epochs=range(1), seed=0)

        trainer, stock = (
            Learner(settings, "both", Heads({"": target}, {}), start, strategy),
            stock_network(settings, start, sizes[0]),
        )
        ours = iter(epoch(tf.distribute.InputContext()).repeat())
        theirs = padded(
            epoch(tf.distribute.InputContext()), start, max(settings.filter_widths) if model == "topcnn" else 1
        )
        sides: list[Callable[[int], object]] = [
            lambda count: stock.fit(theirs.repeat(), steps_per_epoch=count, verbose=0, shuffle=False),
            lambda count: trainer.run(ours, range(count)),
        ]
        list(theirs)
        times: list[list[float]] = [[], []]
        for count in (3, *[steps] * rounds):  # the first round traces, and is dropped
            for side, seconds in zip(sides, times, strict=True):
                started = time.perf_counter()
                side(count)
                seconds.append(time.perf_counter() - started)
    return np.array(times)[:, 1:]


def main() -> None:
    """Alternates the two sides and prints their medians."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=15, help="steps in a round")
    parser.add_argument("--rounds", type=int, default=3)
    flags = parser.parse_args()
    print("| Work | Stock Keras | tfmodels | Times as fast |\n|---|---|---|---|")
    for dataset, model, steps in (
        ("trec", "topcnn", flags.steps),
        ("mr", "topcnn", flags.steps),
        ("trec", "toplstm", flags.steps),
    ):
        started, times = time.process_time(), 1e3 * compare(dataset, model, steps, flags.rounds) / steps
        stock, ours = np.median(times, axis=1)
        print(f"| {model} step, {dataset} | {stock:.0f} ms | {ours:.0f} ms | {times_as_fast(*times)} |", flush=True)
        print(f"{time.process_time() - started:.0f} processor seconds in all.", file=sys.stderr)


if __name__ == "__main__":
    main()
