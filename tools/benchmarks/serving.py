"""Times exported classifiers on raw texts, beside MiniLM in ONNX Runtime, fastText and model2vec.

Every side tokenizes. The peers' times leave out any classifier on top of their embeddings. Needs the `benchmark` extra.
Run it on a quiet machine: python -m tools.benchmarks.serving savedmodels/trec-topcnn
"""

import argparse
import statistics
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from model2vec import StaticModel
from tokenizers import Tokenizer

from tfmodels.data.loading import load_corpus
from tfmodels.data.source import Source
from tfmodels.data.splits import split
from tfmodels.exports.loading import ServedModel
from tfmodels.settings import DEFAULT_VECTORS
from tfmodels.text.hub import read_token_table
from tools.benchmarks import peers
from tools.benchmarks.measure_classifiers import median_ms, seconds, times_as_fast

Answer = Callable[[Sequence[str]], object]

PEER = "MiniLM in ONNX Runtime, one thread"
ONNX_BATCH = 32


def minilm(threads: int) -> Answer:
    """Returns mean-pooled MiniLM, which sorts texts by length and pads each batch, as sentence-transformers does."""
    tokenizer = Tokenizer.from_file(hf_hub_download(DEFAULT_VECTORS, "tokenizer.json"))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads  # 0 for all the cores
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or its idle threads slow the next side
    session = onnxruntime.InferenceSession(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), options)

    def answer(texts: Sequence[str]) -> object:
        rows = sorted((each.ids[: sum(each.attention_mask)] for each in tokenizer.encode_batch(list(texts))), key=len)
        results = []
        for start in range(0, len(rows), ONNX_BATCH):
            batch = rows[start : start + ONNX_BATCH]
            ids = np.array([row + [0] * (len(batch[-1]) - len(row)) for row in batch])
            mask = (ids > 0).astype(np.int64)
            states = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})[0]
            results.append((states * mask[..., None]).sum(axis=1) / mask.sum(axis=1, keepdims=True))
        return results

    return answer


def static_model() -> Answer:
    """Returns model2vec over MiniLM's token table. Its speed does not depend on the table's values."""
    tokenizer = Tokenizer.from_file(hf_hub_download(DEFAULT_VECTORS, "tokenizer.json"))
    model = StaticModel(read_token_table(DEFAULT_VECTORS), tokenizer, normalize=True)
    return lambda texts: model.encode(list(texts))


def main() -> None:
    """Alternates the sides and prints their medians."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", help="exports of different presets")
    parser.add_argument("--dataset", default="trec")
    parser.add_argument("--rounds", type=int, default=5)
    flags = parser.parse_args()

    corpus = split(load_corpus(Source(dataset=flags.dataset)), validation_fraction=0.1, test_fraction=0)
    rows, models = corpus.train, map(ServedModel, flags.models)
    ours = {f"tfmodels, {model.metadata['settings']['preset']}": model.run for model in models}
    with tempfile.TemporaryDirectory() as scratch:
        fast_text = peers.fast_text(corpus, Path(scratch))
    sides = {
        PEER: minilm(1),
        "The same on all cores": minilm(0),
        **ours,
        "fastText": fast_text,
        "model2vec": static_model(),
    }
    singles: dict[str, list[float]] = {name: [] for name in sides}
    batches: dict[str, list[float]] = {name: [] for name in sides}
    for number in range(flags.rounds):
        texts = np.random.default_rng(number).choice(np.array(rows.texts, object), 1024, replace=False).tolist()
        for name, answer in sides.items():
            answer(texts[:2])
            singles[name].append(median_ms(answer, texts[:100]))
            batches[name].append(seconds(answer, texts) / len(texts))

    print("| Model | One text | Times as fast | Texts a second, in batches | Times as fast |\n|---|---|---|---|---|")
    for name in sides:
        one, many = (times_as_fast(times[PEER], times[name]) for times in (singles, batches))
        single, rate = statistics.median(singles[name]), 1 / statistics.median(batches[name])
        print(f"| {name} | {single:.3f} ms | {one} | {rate:,.0f} | {many} |")


if __name__ == "__main__":
    main()
