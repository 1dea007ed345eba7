"""Reading new texts for a trained classifier, with their labels if they have any."""

import dataclasses
import logging
from collections.abc import Mapping
from typing import Any

from tfmodels.data.corpus import Rows
from tfmodels.data.loading import load_labelled_file, remembering
from tfmodels.data.source import FileOptions
from tfmodels.data.splits import normalize
from tfmodels.data.wording import listed
from tfmodels.errors import TfmodelsError

_log = logging.getLogger(__name__)


def read_rows(path: str, options: FileOptions, metadata: Mapping[str, Any]) -> Rows:
    """Returns every row of a file, read by the model's training columns. Its labels are None if it has none."""
    named, options = bool(options.label_column), remembering(options, metadata)
    try:
        rows = load_labelled_file(path, options, "optional" if path == "-" else "required").rows
    except TfmodelsError as error:
        if named or path == "-":
            raise
        rows = load_labelled_file(path, options, "ignored").rows  # which raises again, unless labels were the trouble
        _log.info("%s Going on without labels.", error)
    found = sorted({name for names in rows.labels or () for name in names})
    if found and (named or set(map(normalize, metadata["labels"])).intersection(map(normalize, found))):
        return rows
    if found:
        _log.info("The model has none of %s, so they are not read as labels; see --label-column.", listed(found, 5))
    return dataclasses.replace(rows, labels=None)
