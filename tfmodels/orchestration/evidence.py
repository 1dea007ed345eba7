"""The rows on which a pipeline judges a model. One that has learned from its test rows is judged by its backtest."""

import os

import numpy as np
import tensorflow as tf
from scipy import sparse

from tfmodels.data.corpus import Corpus, Part
from tfmodels.exports import migrations
from tfmodels.orchestration.examples import read_corpus
from tfmodels.system.storage import read_json, write_json
from tfmodels.training.run_folder import Trained
from tfmodels.upkeep.objections import Evidence

_FILE = "backtest.json"


def write_backtest(model: str, corpus: Corpus, trained: Trained) -> None:
    """Puts the answers of a backtest, if there was one, into the Trainer's model artifact beside the SavedModel."""
    if Part.TEST in corpus.learned_later and trained.held_out is not None and trained.outputs:
        outputs = {
            target: {name: (each.toarray() if sparse.issparse(each) else each).tolist() for name, each in own.items()}
            for target, own in trained.outputs.items()
        }
        content = {"rows": trained.held_out.tolist(), "outputs": outputs}
        write_json(os.path.join(model, _FILE), migrations.stamp("backtest") | content)


def read_evidence(examples: str, model: str) -> Evidence:
    """Returns the evidence on the Trainer's model, given the URIs of the two artifacts."""
    (corpus, source), path = read_corpus(examples), os.path.join(model, _FILE)
    if not tf.io.gfile.exists(path):
        return Evidence(corpus, corpus.numbers(Part.TEST), source=source)
    found = migrations.upgrade("backtest", read_json(path), path)
    outputs = {target: {name: np.array(each) for name, each in own.items()} for target, own in found["outputs"].items()}
    return Evidence(corpus, np.array(found["rows"]), outputs, source)
