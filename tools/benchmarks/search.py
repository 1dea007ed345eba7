"""Measures search as a user gets it, from the exported model. Needs the `benchmark` extra.

`quality` ranks Cranfield's test queries and hadoop's duplicate tickets beside TF-IDF, bm25s and the encoder alone.
`scale` indexes generated rows beside bm25s, each in a process of its own.
"""

import argparse
import dataclasses
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from tfmodels.bhsg.retrieval import ranking_scores, rankings, split_queries
from tfmodels.bhsg.search.requests import RESULTS, make_request
from tfmodels.data.corpus import Corpus, Queries, Rows, row_numbers
from tfmodels.data.loading import load_corpus
from tfmodels.data.source import Source
from tfmodels.exports.loading import ServedModel
from tfmodels.quiet import load_tensorflow
from tfmodels.settings import make_settings

ROW_WORDS = 50
QUERY_WORDS = 6
LEARNED_ROWS = 5000
WORDS = 300_000


def fit(corpus: Corpus, folder: Path, **settings: object) -> ServedModel:
    """Trains a model into `folder`, unless it is there."""
    if not folder.exists():
        load_tensorflow()
        from tfmodels.runs.jobs import fit_quietly

        fit_quietly(corpus, make_settings({"model": "bhsg", **settings}), folder)
    return ServedModel(folder)


def quality(name: str, presets: Sequence[str], out: Path) -> None:
    """Prints a table for one set. hadoop's pairs choose nothing, so all are scored; a third of Cranfield's do."""
    import bm25s
    from sklearn.feature_extraction.text import TfidfVectorizer

    corpus = load_corpus(Source(dataset=name), labels="optional")
    queries = corpus.queries if corpus.queries.ids else split_queries(corpus.queries)[1]
    corpus = dataclasses.replace(corpus, queries=None) if corpus.queries.ids else corpus
    texts, ids = list(corpus.train.texts), np.array(corpus.train.ids)

    def ranked(scores: np.ndarray) -> list[list[str]]:
        best = ids[np.argsort(-scores, axis=1, kind="stable")[:, :RESULTS]]
        return [
            [found for found in row if found != own]
            for row, own in zip(best, queries.ids or [""] * len(best), strict=True)
        ]

    vectorizer, peer = TfidfVectorizer(sublinear_tf=True).fit(texts), bm25s.BM25()
    peer.index(bm25s.tokenize(texts, show_progress=False), show_progress=False)
    words = bm25s.tokenize(list(queries.texts), return_ids=False, show_progress=False)
    found = {
        "TF-IDF cosine": ranked((vectorizer.transform(queries.texts) @ vectorizer.transform(texts).T).toarray()),
        "bm25s": ranked(np.array([peer.get_scores(query) for query in words])),
    }
    for preset in presets:
        model = fit(corpus, out / f"{name}-{preset}", preset=preset)
        mix = f"keywords {model.metadata['keyword_weight']}, encoder {model.metadata['index']['encoder_share']}"
        found[f"{preset}, search"] = rankings(model, queries, "search")
        found[f"{preset}, search_hybrid ({mix})"] = rankings(model, queries, "search_hybrid")
        if queries.ids:
            liked = Queries([make_request(like=own) for own in queries.ids], queries.relevant)
            found[f"{preset}, --like"] = rankings(model, liked, "search_rows")
        if "encode" in model.metadata["signatures"]:
            from tfmodels.bhsg.search.contents import Contents

            start = model.metadata["settings"]["dimensions"]
            rows = Contents.read(model.folder, model.metadata).table.vectors[:, start:]
            found["the encoder alone"] = ranked(model.run(queries.texts, "encode")["vector"][:, start:] @ rows.T)
    print(f"\n| {name}, {len(queries.texts)} queries | Top 1 | Top 10 | MAP | nDCG@10 |\n|---|---|---|---|---|")
    for method, ranks in found.items():
        pairs, scores = list(zip(ranks, queries.relevant, strict=True)), ranking_scores(ranks, queries.relevant)
        hits = [np.mean([bool(wanted.keys() & row[:cut]) for row, wanted in pairs]) for cut in (1, 10)]
        cells = (f"{100 * value:.1f}" for value in (*hits, scores["map"], scores["ndcg_at_10"]))
        print(f"| {method} | {' | '.join(cells)} |", flush=True)


def generate(count: int, length: int, seed: int) -> list[str]:
    """Returns texts of made-up words, with Zipf's frequencies but without the top ranks, which stop words take."""
    random, syllables = np.random.default_rng(0), [a + b for a in "bcdfghklmnprstvz" for b in "aeiou"]
    drawn = np.array(syllables)[random.integers(len(syllables), size=(WORDS, 5))].tolist()
    words = np.array(["".join(parts[: 3 + rank % 3]) for rank, parts in enumerate(drawn)], object)
    totals = np.cumsum(1 / (np.arange(WORDS) + 30))
    random = np.random.default_rng(seed)
    return [" ".join(words[np.searchsorted(totals, totals[-1] * random.random(length))]) for _ in range(count)]


def clocked(work: Callable[[], object]) -> np.ndarray:
    """Returns the wall and processor seconds of some work."""
    wall, processor = time.perf_counter(), time.process_time()
    work()
    return np.array([time.perf_counter() - wall, time.process_time() - processor])


def build(system: str, rows: int, out: Path, folder: Path) -> dict[str, list[float]]:
    """Indexes generated rows into `folder`. BHSG learns from a few of them, and adds all as `tfmodels index` does."""
    texts = generate(rows, ROW_WORDS, 1)
    if system == "bm25s":
        import bm25s

        def work() -> None:
            peer = bm25s.BM25()
            peer.index(bm25s.tokenize(texts, show_progress=False), show_progress=False)
            peer.save(folder)
    else:
        load_tensorflow()
        from tfmodels.bhsg.search.adding import add_rows

        model = ServedModel(out / "generated")
        table = Rows(texts, ids=row_numbers(rows), kept=[{"team": str(row % 10)} for row in range(rows)])

        def work() -> None:
            add_rows(model, model.folder, table, folder)

    return {"index, s": clocked(work).tolist()}


def ask(system: str, rows: int, out: Path, folder: Path) -> dict[str, list[float]]:
    """Returns the median times of single queries for the best 100."""
    short, long = generate(30, QUERY_WORDS, 2), generate(30, ROW_WORDS, 3)
    kinds = {"short query": short, "long query": long}
    if system == "bm25s":
        import bm25s

        peer = bm25s.BM25.load(folder)

        def search(text: str) -> None:
            peer.retrieve(bm25s.tokenize([text], show_progress=False), k=RESULTS, show_progress=False)
    else:
        model = ServedModel(folder)
        kinds["--where"] = [make_request(text, where=["team=3"]) for text in short]
        kinds["--like"] = [make_request(like=str(row)) for row in range(30)]

        def search(text: str) -> None:
            model.run([text], "search_rows")

    times = {name: [clocked(lambda text=text: search(text)) for text in texts] for name, texts in kinds.items()}
    return {f"{name}, ms": (1000 * np.median(each, 0)).tolist() for name, each in times.items()}


def scale(sizes: Sequence[int], out: Path) -> None:
    """Prints a line for each size and system. A time is wall time, with processor time in brackets."""
    learned = Rows(generate(LEARNED_ROWS, ROW_WORDS, 1), kept=[{"team": ""}] * LEARNED_ROWS)
    fit(Corpus("generated", learned), out / "generated", epochs=1, keyword_weight=0.6)
    for rows in sizes:
        for system in ("tfmodels", "bm25s"):
            figures = []
            with tempfile.TemporaryDirectory(dir=out) as scratch:
                for step in ("build", "ask"):
                    command = [sys.executable, "-W", "ignore", "-m", __spec__.name, "--out", str(out), "--step", step]
                    printed = subprocess.check_output([*command, system, str(rows), f"{scratch}/index"], text=True)
                    *times, peak = json.loads(printed.splitlines()[-1]).items()
                    figures += [f"{name} {wall:.1f} ({processor:.1f})" for name, (wall, processor) in times]
                    figures.append(f"memory to {step} {peak[1]:,.0f} MB")
                size = sum(path.stat().st_size for path in Path(scratch).rglob("*") if path.is_file())
            print(f"{rows:,} rows, {system}: size {size / 1e6:,.0f} MB; {'; '.join(figures)}", flush=True)


def peak_megabytes() -> float:
    """Returns this process's largest resident memory. `getrusage` would count its parent's too."""
    (line,) = (line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    return int(line.split()[1]) * 1024 / 1e6


def main() -> None:
    """Runs the chosen parts."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["cranfield", "hadoop", "scale"], help="those sets, or scale")
    parser.add_argument("--presets", nargs="+", default=["default", "accurate"])
    parser.add_argument("--rows", nargs="+", type=int, default=[100_000, 1_000_000])
    parser.add_argument("--out", type=Path, default=Path("runs/benchmark-search"), help="where models are kept")
    parser.add_argument("--step", nargs=4, help=argparse.SUPPRESS)
    flags = parser.parse_args()
    if flags.step:
        step, system, rows, folder = flags.step
        times = {"build": build, "ask": ask}[step](system, int(rows), flags.out, Path(folder))
        print(json.dumps({**times, "peak": peak_megabytes()}))
        return
    for part in flags.parts:
        if part == "scale":
            scale(flags.rows, flags.out)
        else:
            quality(part, flags.presets, flags.out)


if __name__ == "__main__":
    main()
