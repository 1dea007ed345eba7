"""Answering requests inside the graph."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from tfmodels.retrieval.duplicates import NEAR_COPY
from tfmodels.retrieval.index import Index
from tfmodels.retrieval.keywords import fingerprints
from tfmodels.retrieval.options import Options, split_requests
from tfmodels.retrieval.ranker import NO_MATCH, QueryReader, Ranker, Ranking
from tfmodels.retrieval.requests import RESULTS
from tfmodels.retrieval.table import Columns
from tfmodels.text.layout import true_places

_MAY_BE_ID = r"\s*\S+(?: \S+){0,2}\s*"  # Longer queries are spared a pass over the ids.


def search(requests: tf.Tensor, index: Index, metadata: Mapping[str, Any], read: QueryReader) -> dict[str, tf.Tensor]:
    """The `search_rows` signature: each request's best `RESULTS` rows, padded with "" and 0."""
    table, ranker = index.table, Ranker.from_metadata(metadata)
    columns, numbered = Columns.from_description(metadata["index"]), metadata["index"]["numbered"]
    lines, texts = split_requests(requests)
    tokens, vectors, truncated = read(texts, index.keywords)

    def answer(request: tf.Tensor) -> tuple[tf.Tensor, ...]:
        line, text, splits = tf.gather(lines, request), tf.gather(texts, request), tokens.row_splits
        options = tf.cond(
            tf.equal(line, ""),
            lambda: Options.none(table),
            lambda: Options.read(line, text, table, columns, numbered=numbered),
        )
        words, liked = tokens.values[tf.gather(splits, request) : tf.gather(splits, request + 1)], options.liked
        vector = tf.cond(liked >= 0, lambda: index.vectors.gather(liked)[None], lambda: vectors[request, None])
        weights = ranker._replace(keyword_weight=tf.where(options.hybrid, ranker.keyword_weight, 0.0))
        ranking = Ranking(*(each[0] for each in weights.rank(index, words, vector, options)))
        ranking = ranking if numbered else _named_first(ranking, text, index, options)
        return ranking.rows, ranking.scores, _are_duplicates(ranking, ranker, index, options), options.error

    types = [
        *(tf.TensorSpec([RESULTS], kind) for kind in (tf.int32, tf.float32, tf.bool)),
        tf.TensorSpec([], tf.string),
    ]
    rows, scores, duplicates, errors = tf.map_fn(answer, tf.range(tf.size(requests)), fn_output_signature=tuple(types))
    found = scores > NO_MATCH
    outputs = {"ids": tf.where(found, tf.gather(table.ids, rows), ""), "scores": tf.where(found, scores, 0.0)}
    if names := [name.encode(errors="replace") for name in columns.columns]:
        outputs["columns"] = tf.ensure_shape(tf.tile([names], [tf.size(requests), 1]), [None, len(names)])
        outputs["cells"] = tf.where(found[:, :, None], tf.gather(table.cells, rows), "")
    return {**outputs, "duplicates": found & duplicates, "error": errors, "truncated": truncated}


def _named_first(ranking: Ranking, query: tf.Tensor, index: Index, options: Options) -> Ranking:
    """Puts first the row whose id is the query, as it is, in capitals or without a leading #."""

    def find() -> tf.Tensor:
        name = tf.strings.strip(query)
        keys = fingerprints([name, tf.strings.upper(name), tf.strings.regex_replace(name, "^#", "")])
        rows = tf.concat([true_places(tf.equal(index.table.id_keys, key)) for key in tf.unstack(keys)], 0)
        return tf.cast(tf.gather(rows, true_places(tf.gather(options.allowed, rows)))[:1], tf.int32)

    def moved() -> Ranking:
        others = true_places(tf.not_equal(ranking.rows, named) | tf.equal(ranking.scores, NO_MATCH))
        pairs = zip((named, [1.0], [0.0]), ranking, strict=True)
        return Ranking(*(tf.concat([first, tf.gather(rest, others)], 0)[:RESULTS] for first, rest in pairs))

    may_be_id = tf.strings.regex_full_match(query, _MAY_BE_ID) & options.hybrid & (options.liked < 0)
    named = tf.cond(may_be_id, find, lambda: tf.zeros([0], tf.int32))
    return tf.cond(tf.size(named) > 0, moved, lambda: ranking)


def _are_duplicates(ranking: Ranking, ranker: Ranker, index: Index, options: Options) -> tf.Tensor:
    faded = ranking.likeness * ranker.nearness(options.date - tf.gather(index.table.dates, ranking.rows))
    undated = tf.math.is_nan(options.date)
    likely = tf.where(undated, ranking.likeness >= index.cuts.undated_cut, faded >= index.cuts.dated_cut)
    return (likely | (ranking.likeness >= NEAR_COPY)) & options.hybrid
