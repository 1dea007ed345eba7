"""Which rows a new version of an index would lose, and which removed ones it would bring back.

An index's description lists as "removed" a fingerprint of each removed row: of its id, or else of its text.
"""

from pathlib import Path

import numpy as np

from tfmodels.exports.loading import read_metadata
from tfmodels.exports.revising import amend
from tfmodels.retrieval.index import read_table


def compare_rows(candidate: Path, live: Path) -> tuple[int, list[str]]:
    """Returns how many live rows a candidate lacks but has not removed, and the ids of those that it brings back.

    A row comes back if the live version has removed it, unless the candidate has added it again since.
    """
    ours, theirs = (read_metadata(folder)["index"] for folder in (candidate, live))
    if not theirs["rows"]:
        return 0, []
    table, wanted = read_table(candidate), read_table(live).keys(numbered=theirs["numbered"])
    known = np.sort(np.append(table.all_keys(), [0, *ours["removed"]]))
    lost = np.sum(known[np.searchsorted(known, wanted, "right") - 1] != wanted)
    returned = np.isin(table.all_keys(), list(set(theirs["removed"]) - set(ours["restored"]))).any(1)
    return int(lost), [name.decode() for name in table.ids[returned]]


def inherit_removals(candidate: Path, live: Path) -> None:
    """Has a model that is not yet published remember the rows that the live version has removed."""
    ours, theirs = (read_metadata(folder)["index"] for folder in (candidate, live))
    if inherited := list(set(theirs["removed"]) - set(ours["removed"])):
        removed = np.setdiff1d(inherited + ours["removed"], read_table(candidate).all_keys())
        amend(candidate, {"index": {**ours, "removed": removed.tolist()}}, {})
