"""What the user knows already: the names of classes, and the rows that have a label."""

import logging
import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tfmodels.data.copies import normalize
from tfmodels.data.corpus import Rows
from tfmodels.data.wording import counted
from tfmodels.discovery.clustering import sums
from tfmodels.discovery.inbox import Inbox, unit

_log = logging.getLogger(__name__)

_WORD_BREAK = re.compile(r"_|(?<=[a-z])(?=[A-Z][a-z])")  # as in card_arrival and CardArrival


class Classes(NamedTuple):
    """The user's classes.

    Attributes:
        names: Their names.
        vectors: `[classes, width]`, the direction of what each one's name, description and labelled texts mean.
        of_row: Each row's class, or -1.
        of_text: That of each of the inbox's texts.
    """

    names: list[str]
    vectors: np.ndarray
    of_row: np.ndarray
    of_text: np.ndarray


def gather_classes(inbox: Inbox, rows: Rows, described: Mapping[str, str]) -> Classes:
    """Joins the names to the labels. A row with several labels guides nothing, and nor do labels that every row has."""
    labels = [
        own[0] if len(own) == 1 and text.strip() else "" for text, own in zip(rows.texts, rows.labels, strict=True)
    ]
    if all(own or not text.strip() for text, own in zip(rows.texts, rows.labels, strict=True)):
        _log.info("Every row has a label, which leaves none to guide, so the topics come from the texts alone.")
        labels = [""] * len(rows)
    elif count := sum(map(bool, labels)):
        _log.info("%s will keep their labels, and guide the others.", counted(count, "row"))
    spellings: dict[str, str] = {}
    for name in (*described, *sorted(set(labels) - {""})):
        spellings.setdefault(normalize(name), name)
    names, numbers = list(spellings.values()), {key: number for number, key in enumerate(spellings)}
    of_row, of_text = np.array([numbers.get(normalize(label), -1) for label in labels]), np.full(len(inbox.texts), -1)
    np.maximum.at(of_text, inbox.of_row, of_row)
    vectors = inbox.embed([f"{_WORD_BREAK.sub(' ', name)} {described.get(name, '')}" for name in names], centred=False)
    labelled = np.flatnonzero(of_text >= 0)
    vectors = unit(vectors + sums(inbox.embeddings(labelled), of_text[labelled], len(names)))
    return Classes(names, vectors, of_row, of_text)
