"""Answer texts with an exported or served model: labels, topics or embeddings, one row for each text."""

import argparse
import itertools
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tfmodels.commandline import console
from tfmodels.commandline.data_flags import add_file_flags, file_options
from tfmodels.errors import TfmodelsError, warn

_ROWS_AT_ONCE = 1024


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command and returns its exit status."""
    parser = console.make_parser("predict", __doc__)
    parser.add_argument("model", metavar="MODEL", help="an export folder, one version of it, or a server's URL")
    parser.add_argument("texts", metavar="TEXT", nargs="*", default=[], help="texts to answer")
    parser.add_argument("--input", metavar="FILE", help="a file of texts (default without TEXT: standard input)")
    parser.add_argument("--format", choices=("table", "jsonl", "csv"), default="table", help="how to print answers")
    parser.add_argument("--explain", action="store_true", help="add each token's weight, and the text's topics")
    add_file_flags(parser)
    return console.run(_predict, parser.parse_intermixed_args(argv))


def _predict(flags: argparse.Namespace) -> None:
    from tfmodels.commandline.answers import make_printer
    from tfmodels.exports.loading import ServedModel
    from tfmodels.serving import Client

    model = Client(flags.model) if "://" in flags.model else ServedModel(flags.model)
    if model.kind is None:
        raise TfmodelsError(f"{model!r} serves a model that tfmodels did not make. Call it from Python instead.")
    if flags.explain and "explain" not in model.metadata["signatures"]:
        raise TfmodelsError(f"--explain is for classifiers, and this is a {model.kind} model.")
    columns, rows = _read(flags, model.metadata)
    printer, truncated, remaining = make_printer(flags.format, columns, model.metadata), 0, iter(rows)
    while batch := list(itertools.islice(remaining, _ROWS_AT_ONCE)):
        texts = [text for text, _ in batch]
        outputs = {**(model.run(texts, "explain") if flags.explain else {}), **model.run(texts)}
        truncated += int(outputs["truncated"].sum())
        printer(batch, outputs)
        sys.stdout.flush()
    if truncated:
        warn(f"{truncated:,} of the texts had more tokens than the model reads, and only their beginnings were used.")


def _read(
    flags: argparse.Namespace, metadata: Mapping[str, Any]
) -> tuple[Sequence[str], Iterable[tuple[str, Sequence[Any]]]]:
    if flags.texts and flags.input:
        raise TfmodelsError("Give texts or --input, not both.")
    if flags.texts and flags.texts != ["-"]:
        return ["text"], [(text, [text]) for text in flags.texts]
    if not flags.input and sys.stdin.isatty():
        raise TfmodelsError("No texts: put them after MODEL, pass --input FILE, or pipe them in.")
    from tfmodels.data.loading import remembering, stream_texts

    stream = stream_texts(flags.input or "-", remembering(file_options(flags), metadata))
    return stream.columns, stream


if __name__ == "__main__":
    sys.exit(main())
