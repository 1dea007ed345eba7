"""What a BHSG export offers."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from tfmodels.bhsg.search.index import Index, Mix
from tfmodels.bhsg.search.requests import SIGNATURE, make_request
from tfmodels.exports.writing import Servable


def make_servable(index: Index, mix: Mix, metadata: Mapping[str, Any]) -> Servable:
    """Returns a filled index as a model to write."""
    # Traced once, and shared by the three signatures that search.
    search = tf.function(lambda requests: index.search(requests, mix), autograph=False)
    search = search.get_concrete_function(tf.TensorSpec([None], tf.string))

    def search_ids(texts: tf.Tensor, *, hybrid: bool) -> dict[str, tf.Tensor]:
        outputs = search(make_request(hybrid=hybrid) + texts)
        return {name: outputs[name] for name in ("ids", "scores", "truncated")}

    signatures = {
        "serving_default": index.embedder.serve,
        "search": lambda texts: search_ids(texts, hybrid=False),
        "search_hybrid": lambda texts: search_ids(texts, hybrid=True),
        SIGNATURE: search,
        **({"encode": index.encode} if mix.encoder_share else {}),
    }
    return Servable("bhsg", index, signatures, {**metadata, "keyword_weight": mix.keyword_weight})
