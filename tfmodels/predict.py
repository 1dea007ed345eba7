"""Answer texts with an exported or served model: labels, topics or embeddings, one row for each text."""

import argparse
import itertools
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tfmodels.commandline import console
from tfmodels.commandline.answers import Row, print_answers
from tfmodels.commandline.flags import add_file_flags, file_options
from tfmodels.data.wording import listed
from tfmodels.errors import TfmodelsError, warn
from tfmodels.exports.loading import ServedModel, require_model

_ROWS_AT_ONCE = 1024

parser = console.make_parser("predict", __doc__)
parser.add_argument("model", metavar="MODEL", help="an export folder, one version of it, or a server's URL")
parser.add_argument("texts", metavar="TEXT", nargs="*", default=[], help="texts to answer")
parser.add_argument("--input", metavar="FILE", help="a file of texts (default without TEXT: standard input)")
parser.add_argument("--format", choices=("table", "jsonl", "csv"), default="table", help="how to print answers")
parser.add_argument("--explain", action="store_true", help="add each token's weight, and the text's topics")
add_file_flags(parser)


def _predict(flags: argparse.Namespace) -> None:
    from tfmodels.serving import Client

    are_many = flags.texts in ([], ["-"])
    model = Client(flags.model) if "://" in flags.model else ServedModel(flags.model, optimize=are_many)
    if model.kind is None:
        raise TfmodelsError(f"{model!r} serves a model that tfmodels did not make. Call it from Python instead.")
    if flags.explain:
        require_model(model.metadata, "classifier", "--explain")
    columns, rows = _read(flags, model.metadata)
    truncated, is_first = 0, True
    while batch := list(itertools.islice(rows, _ROWS_AT_ONCE)):
        inputs = [each for each, _ in batch]
        outputs = {**(model.run(inputs, "explain") if flags.explain else {}), **model.run(inputs)}
        print_answers(flags.format, columns, batch, outputs, model.metadata, with_header=is_first)
        truncated += int(outputs["truncated"].sum())
        is_first = False
    if truncated:
        warn(f"{truncated:,} of the texts had more tokens than the model reads, and only their beginnings were used.")


def _read(flags: argparse.Namespace, metadata: Mapping[str, Any]) -> tuple[Sequence[str], Iterator[Row]]:
    if flags.texts and flags.input:
        raise TfmodelsError("Give texts or --input, not both.")
    if flags.texts and flags.texts != ["-"]:
        if features := [name for name in metadata["signatures"]["serving_default"]["inputs"] if name != "text"]:
            raise TfmodelsError(f"The model also reads {listed(features)}. Give it a file of them with --input.")
        return ["text"], (({"text": text}, [text]) for text in flags.texts)
    if not flags.input and sys.stdin.isatty():
        raise TfmodelsError("No texts: put them after MODEL, pass --input FILE, or pipe them in.")
    from tfmodels.data.loading import stream_inputs, with_trained_columns

    return stream_inputs(flags.input or "-", with_trained_columns(file_options(flags), metadata))


main = console.command(parser, _predict)

if __name__ == "__main__":
    raise SystemExit(main())
