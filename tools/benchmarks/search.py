"""Measures search as a user gets it, from the exported model. Needs the `benchmark` extra.

`cranfield` and `hadoop` rank those sets' queries beside TF-IDF, bm25s and the encoder alone. `scale` indexes generated
rows beside bm25s and TF-IDF, each in a process of its own. `duplicates` times `search --duplicates` on generated rows.
"""

import argparse
import dataclasses
import json
import pickle
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from tfmodels.data.corpus import Corpus, Queries, Rows
from tfmodels.data.dates import DAY
from tfmodels.data.loading import load_corpus
from tfmodels.data.source import Source
from tfmodels.exports.loading import ServedModel
from tfmodels.retrieval.judgements import query_scores, split_queries
from tfmodels.retrieval.requests import RESULTS, make_request
from tfmodels.settings import make_settings
from tfmodels.system.quiet import load_tensorflow

ROW_WORDS = 50
QUERY_WORDS = 6
LEARNED_ROWS = 5000
WORDS = 300_000
FIRST_DATE = 1.6e9
MOST_EXACT_ROWS = 200_000


def fit(corpus: Corpus, folder: Path, **settings: object) -> ServedModel:
    """Trains a model into `folder`, unless it is there."""
    if not folder.exists():
        load_tensorflow()
        from tfmodels.runs.jobs import fit_quietly

        fit_quietly(corpus, make_settings({"model": "bhsg", **settings}), folder)
    return ServedModel(folder)


def peer_scores(texts: Sequence[str], queries: Sequence[str]) -> dict[str, np.ndarray]:
    """Returns each peer's `[queries, texts]` scores."""
    import bm25s
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer, peer = TfidfVectorizer(sublinear_tf=True).fit(texts), bm25s.BM25()
    peer.index(bm25s.tokenize(list(texts), show_progress=False), show_progress=False)
    words = bm25s.tokenize(list(queries), return_ids=False, show_progress=False)
    return {
        "TF-IDF cosine": (vectorizer.transform(queries) @ vectorizer.transform(texts).T).toarray(),
        "bm25s": np.array([peer.get_scores(query) for query in words]),
    }


def print_scores(title: str, found: dict[str, np.ndarray], queries: Queries) -> None:
    """Prints a table of some methods' ranked ids."""
    print(f"\n| {title}, {len(queries.texts)} queries | Top 1 | Top 10 | MAP | nDCG@10 |\n|---|---|---|---|---|")
    for method, ranks in found.items():
        scores = query_scores(ranks, queries)
        columns = scores["map_at_1"] > 0, scores["map_at_10"] > 0, scores["map"], scores["ndcg_at_10"]
        cells = (f"{100 * column.mean():.1f}" for column in columns)
        print(f"| {method} | {' | '.join(cells)} |", flush=True)


def ranked(rows: Rows, scores: np.ndarray) -> np.ndarray:
    """Returns the ids of the best rows for each row of scores."""
    return np.array(rows.ids)[np.argsort(-scores, axis=1, kind="stable")[:, :RESULTS]]


def quality(name: str, presets: Sequence[str], out: Path) -> None:
    """Prints the tables for one set. hadoop's pairs choose nothing, so all are scored; a third of Cranfield's do."""
    corpus = load_corpus(Source(dataset=name), labels="optional")
    queries = corpus.queries if corpus.queries.ids else split_queries(corpus.queries)[1]
    corpus = dataclasses.replace(corpus, queries=None) if corpus.queries.ids else corpus
    rows, models = corpus.train, {preset: fit(corpus, out / f"{name}-{preset}", preset=preset) for preset in presets}
    found = {peer: ranked(rows, scores) for peer, scores in peer_scores(rows.texts, queries.texts).items()}
    for preset, model in models.items():
        mix = f"keywords {model.metadata['keyword_weight']}, encoder {model.metadata['index']['encoder_share']}"
        found[f"{preset} ({mix})"] = model.run(queries.texts, "search")["ids"]
        found[f"{preset}, --no-keywords"] = model.run(queries.texts, "search_vectors")["ids"]
        if "encode" in model.metadata["signatures"]:
            start = model.metadata["settings"]["dimensions"]
            asked, held = (model.run(each.texts, "encode")["vector"][:, start:] for each in (queries, rows))
            found["the encoder alone"] = ranked(rows, asked @ held.T)
    print_scores(name, found, queries)
    if queries.ids:
        new_tickets(rows, queries, models)


def new_tickets(rows: Rows, pairs: Queries, models: dict[str, ServedModel]) -> None:
    """Lets each ticket look among the earlier ones, as `search --input` does, and scores the flags for duplicates."""
    dates, places = np.array(rows.dates), {name: row for row, name in enumerate(rows.ids)}
    earlier: dict[int, dict[str, float]] = {}
    for own, others in zip(pairs.ids, pairs.relevant, strict=True):
        for other in others.keys() & places.keys():
            first, second = sorted((places[own], places[other]), key=dates.__getitem__)
            earlier.setdefault(second, {})[rows.ids[first]] = 1
    asked = list(earlier)
    queries = Queries(rows.take(asked).texts, [earlier[row] for row in asked], rows.take(asked).ids)
    days, scores = (dates[asked, None] - dates) / DAY, peer_scores(rows.texts, queries.texts)
    scores["TF-IDF cosine, faded by time"] = scores["TF-IDF cosine"] * (1 + np.abs(days) / 30) ** -0.2
    found, notes = {peer: ranked(rows, np.where(days > 0, each, -1)) for peer, each in scores.items()}, []
    for preset, model in models.items():
        every = zip(rows.texts, rows.ids, rows.dates, strict=True)
        requests = [make_request(text, own_id=own, date=date) for text, own, date in every]
        outputs = model.run(requests, "search_rows", outputs=["ids", "duplicates"])
        found[preset], flagged = outputs["ids"][asked], outputs["duplicates"][:, 0]
        right = sum(flagged[row] and outputs["ids"][row, 0] in earlier[row] for row in asked)
        notes.append(
            f"{preset}: flags {flagged[asked].mean():.1%} of the tickets with a known earlier duplicate, and "
            f"{np.delete(flagged, asked).mean():.1%} of the others. Of {flagged.sum()} flags, {right} name the known "
            f"one: precision {right / flagged.sum():.1%}, recall {right / len(asked):.1%}."
        )
    print_scores("among earlier tickets", found, queries)
    print(*notes, sep="\n")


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
    elif system == "TF-IDF":
        from sklearn.feature_extraction.text import TfidfVectorizer

        def work() -> None:
            vectorizer = TfidfVectorizer(sublinear_tf=True, dtype=np.float32)
            folder.mkdir(parents=True)
            (folder / "index").write_bytes(pickle.dumps((vectorizer.fit_transform(texts).T.tocsr(), vectorizer)))
    else:
        load_tensorflow()
        from tfmodels.bhsg.indexing import revise_index

        model, table = ServedModel(out / "generated"), as_rows(texts)
        folder.parent.mkdir(exist_ok=True)

        def work() -> None:
            revise_index(model, folder, table, has_ids=True)

    return {"index, s": clocked(work).tolist()}


def as_rows(texts: Sequence[str]) -> Rows:
    """Gives texts a team, and a date a minute after the one before."""
    rows = range(len(texts))
    return Rows(texts, kept=[{"team": str(row % 10)} for row in rows], dates=[FIRST_DATE + 60 * row for row in rows])


def ask(system: str, rows: int, out: Path, folder: Path) -> dict[str, list[float]]:
    """Returns the median times of single queries for the best 100."""
    short, long = generate(30, QUERY_WORDS, 2), generate(30, ROW_WORDS, 3)
    kinds = {"short query": short, "long query": long}
    if system == "bm25s":
        import bm25s

        peer = bm25s.BM25.load(folder)

        def search(text: str) -> None:
            peer.retrieve(bm25s.tokenize([text], show_progress=False), k=RESULTS, show_progress=False)
    elif system == "TF-IDF":
        holders, vectorizer = pickle.loads((folder / "index").read_bytes())

        def search(text: str) -> None:
            scores = vectorizer.transform([text]) @ holders
            scores.indices[np.argsort(-scores.data)[:RESULTS]]
    else:
        model = ServedModel(folder)
        kinds["dated"] = [make_request(text, date=FIRST_DATE + 60 * rows) for text in long]
        kinds["--where"] = [make_request(text, where=["team=3"]) for text in short]
        kinds["--like"] = [make_request(like=str(row)) for row in range(30)]

        def search(text: str) -> None:
            model.run([text], "search_rows")

    times = {name: [clocked(lambda text=text: search(text)) for text in texts] for name, texts in kinds.items()}
    return {f"{name}, ms": (1000 * np.median(each, 0)).tolist() for name, each in times.items()}


def agree(system: str, rows: int, out: Path, folder: Path) -> dict[str, list[float]]:
    """Returns the percentage of the exact top ten that is found. Exact is every row, by its unrounded vector."""
    load_tensorflow()
    from tfmodels.exports.variables import replace_variables
    from tfmodels.exports.versions import copy_model
    from tfmodels.retrieval.index import VARIABLE_KEYS
    from tfmodels.retrieval.vectors import Vectors

    model, texts = ServedModel(folder), generate(rows, ROW_WORDS, 1)
    vectors = model.run(texts, outputs=["embedding"])["embedding"]
    whole = Vectors.empty(vectors.shape[1])._replace(vectors=vectors)
    copy_model(folder, exact := folder.with_name("exact"))
    replace_variables(exact, {VARIABLE_KEYS[name]: array for name, array in whole._asdict().items()})
    kinds = {"short": generate(100, QUERY_WORDS, 2), "long": generate(100, ROW_WORDS, 3)}
    found = [
        {kind: each.run(kinds[kind], "search")["ids"][:, :10] for kind in kinds} for each in (model, ServedModel(exact))
    ]
    shares = {
        kind: np.mean([np.isin(b, a).mean() for a, b in zip(found[0][kind], found[1][kind], strict=True)])
        for kind in kinds
    }
    return {f"exact top ten of a {kind} query, %": [100 * share] for kind, share in shares.items()}


def run_command(*arguments: object) -> tuple[str, str]:
    """Runs a command in a process of its own, and returns its processor time and what it printed."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "tfmodels", *map(str, arguments)]
    printed = subprocess.run(command, check=True, capture_output=True, text=True)
    return f"{sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2]):.1f} s", printed.stdout


def run_step(step: str, system: str, rows: int, out: Path, folder: Path) -> list[str]:
    """Returns the figures of `build`, `ask` or `agree`, run in a process of its own."""
    command = [sys.executable, "-W", "ignore", "-m", __spec__.name, "--out", str(out), "--step", step]
    printed = subprocess.check_output([*command, system, str(rows), str(folder)], text=True)
    *figures, (_, peak) = json.loads(printed.splitlines()[-1]).items()
    return [*(f"{name} {values[-1]:.1f}" for name, values in figures), f"memory to {step} {peak:,.0f} MB"]


def fit_generated(out: Path) -> None:
    """Trains the model to which generated rows are added."""
    rows = as_rows(generate(LEARNED_ROWS, ROW_WORDS, 1))
    columns = {"text": ["text"], "id": ["id"], "kept": ["team"], "date": ["date"], "width": 4}
    fit(Corpus.of("generated", rows, columns=columns), out / "generated", epochs=1, keyword_weight=0.6)


def scale(sizes: Sequence[int], out: Path) -> None:
    """Prints a line for each size and system. Times are processor time."""
    fit_generated(out)
    for rows in sizes:
        for system in ("tfmodels", "bm25s", "TF-IDF"):
            with tempfile.TemporaryDirectory(dir=out) as scratch:
                folder = Path(scratch, "index", "1")
                figures = [figure for step in ("build", "ask") for figure in run_step(step, system, rows, out, folder)]
                size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
                if system == "tfmodels":
                    figures += run_step("agree", system, rows, out, folder)[:-1] if rows <= MOST_EXACT_ROWS else []
                    (new := Path(scratch, "new.csv")).write_text("id,text,team,date\nnew,one more row,3,2030-01-01\n")
                    figures.append(f"index of one row {run_command('index', folder.parent, '--data', new)[0]}")
            print(f"{rows:,} rows, {system}: size {size / 1e6:,.0f} MB; {'; '.join(figures)}", flush=True)


def duplicates(sizes: Sequence[int], out: Path) -> None:
    """Times `search --duplicates`. One row in a hundred is an earlier one with a fifth of its words changed."""
    fit_generated(out)
    load_tensorflow()
    from tfmodels.bhsg.indexing import revise_index

    for rows in sizes:
        texts, random = generate(rows, ROW_WORDS, 1), np.random.default_rng(0)
        sources = {row: random.integers(row // 100) * 100 + 1 for row in range(100, rows, 100)}
        for row, source in sources.items():
            changed = random.random(ROW_WORDS) < 0.2
            texts[row] = " ".join(np.where(changed, texts[row].split(), texts[source].split()))
        with tempfile.TemporaryDirectory(dir=out) as scratch:
            revise_index(ServedModel(out / "generated"), Path(scratch, "1"), as_rows(texts), has_ids=True)
            seconds, printed = run_command("search", scratch, "--duplicates", "--format", "jsonl")
        groups = {name: group["ids"] for group in map(json.loads, printed.splitlines()) for name in group["ids"]}
        found = sum(str(source) in groups.get(str(row), ()) for row, source in sources.items())
        others = len(groups.keys() - set(map(str, (*sources, *sources.values()))))
        print(f"--duplicates, {rows:,} rows: {seconds}; finds {found:,} of {len(sources):,}, and {others} other rows")


def peak_megabytes() -> float:
    """Returns this process's largest resident memory. `getrusage` would count its parent's too."""
    (line,) = (line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    return int(line.split()[1]) * 1024 / 1e6


def main() -> None:
    """Runs the chosen parts."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["cranfield", "hadoop", "scale", "duplicates"])
    parser.add_argument("--presets", nargs="+", default=["default", "accurate"])
    parser.add_argument("--rows", nargs="+", type=int, help="default: 100,000 and 1,000,000; or 20,000 and 200,000")
    parser.add_argument("--out", type=Path, default=Path("runs/benchmark-search"), help="where models are kept")
    parser.add_argument("--step", nargs=4, help=argparse.SUPPRESS)
    flags = parser.parse_args()
    if flags.step:
        step, system, rows, folder = flags.step
        times = {"build": build, "ask": ask, "agree": agree}[step](system, int(rows), flags.out, Path(folder))
        print(json.dumps({**times, "peak": peak_megabytes()}))
        return
    for part in flags.parts:
        if part == "scale":
            scale(flags.rows or [100_000, 1_000_000], flags.out)
        elif part == "duplicates":
            duplicates(flags.rows or [20_000, 200_000], flags.out)
        else:
            quality(part, flags.presets, flags.out)


if __name__ == "__main__":
    main()
