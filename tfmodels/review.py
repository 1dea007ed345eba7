"""List the rows of a file whose labels are probably wrong, or those most worth labelling next."""

import argparse
import math
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tfmodels.commandline import console
from tfmodels.commandline.data_flags import add_data_flags, source
from tfmodels.errors import TfmodelsError

if TYPE_CHECKING:
    from tfmodels.data.loading import LabelledFile


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command and returns its exit status."""
    parser = console.make_parser("review", __doc__)
    parser.add_argument("--find", choices=("wrong", "next"), required=True, help="which rows to list")
    parser.add_argument("--top", type=int, metavar="N", help="how many (default: up to 100)")
    parser.add_argument("--format", choices=("table", "csv", "jsonl"), default="table", help="how to print them")
    add_data_flags(parser)
    return console.run(_review, parser.parse_args(argv))


def _review(flags: argparse.Namespace) -> None:
    from tfmodels.commandline.answers import print_rows
    from tfmodels.upkeep.review.rows import review

    file = _read(flags)
    found = review(file.rows, flags.find, flags.top, multi_label=file.multi_label)
    fields = {
        "row": found.rows.tolist(),
        "suggested": ["|".join(names) or None for names in found.suggested],
        "confidence": [None if math.isnan(value) else round(value, 3) for value in found.confidence.tolist()],
    }
    print_rows(flags.format, file.columns, [file.cells[row] for row in found.rows], fields)


def _read(flags: argparse.Namespace) -> "LabelledFile":
    from tfmodels.data.loading import LabelledFile, load_corpus, load_labelled_file

    if flags.validation or flags.test:
        raise TfmodelsError("review reads one file. Drop --validation and --test, and give each as --data in turn.")
    given = source(flags)
    if flags.data is not None:
        return load_labelled_file(flags.data, given.files, "required" if flags.find == "wrong" else "optional")
    corpus = load_corpus(given, labels="optional")
    labels = corpus.train.labels or [()] * len(corpus.train)
    cells = [(text, "|".join(names)) for text, names in zip(corpus.train.texts, labels, strict=True)]
    return LabelledFile(("text", "label"), cells, corpus.train, corpus.multi_label)


if __name__ == "__main__":
    sys.exit(main())
