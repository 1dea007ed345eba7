"""Add rows to a BHSG model's corpus, or replace them by id, and publish the next version without training."""

import argparse
import contextlib
import dataclasses
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tfmodels.commandline import console
from tfmodels.commandline.data_flags import add_file_flags, file_options
from tfmodels.data.corpus import Rows
from tfmodels.data.source import Source
from tfmodels.data.wording import counted, listed
from tfmodels.errors import TfmodelsError
from tfmodels.quiet import load_tensorflow


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command and returns its exit status."""
    parser = console.make_parser("index", __doc__)
    parser.add_argument("model", metavar="MODEL", help="an export folder, or one version of it")
    parser.add_argument("--data", metavar="FILE", required=True, help="the rows, in the columns of the training file")
    parser.add_argument("--export-dir", metavar="DIR", help="for the new version (default: the model's own folder)")
    add_file_flags(parser)
    return console.run(_index, parser.parse_args(argv))


def _index(flags: argparse.Namespace) -> None:
    from tfmodels.bhsg.search.requests import require_rows
    from tfmodels.exports.loading import ServedModel, read_metadata
    from tfmodels.exports.versions import require_kind

    with _newest(flags.model) as source:
        metadata = read_metadata(source)
        if metadata["kind"] != "bhsg":
            raise TfmodelsError(f"index is for BHSG models, and this is a {metadata['kind']} model.")
        require_rows(metadata["signatures"], "index")
        numbered = source if source.name.isdigit() else source.resolve()
        if not (flags.export_dir or numbered.name.isdigit()):
            raise TfmodelsError(f"{source} is not a numbered version in an export folder. Name one with --export-dir.")
        export_dir = flags.export_dir or numbered.parent
        require_kind(export_dir, "bhsg")
        rows = _read(flags, metadata)
        load_tensorflow()
        from tfmodels.bhsg.search.adding import add_rows
        from tfmodels.exports.writing import publish

        with tempfile.TemporaryDirectory() as scratch:
            done = add_rows(ServedModel(source), source, rows, Path(scratch, "model"))
            version = publish(Path(scratch, "model"), export_dir)
    print(f"Added {counted(done.added, 'row')} and replaced {done.replaced:,}. The index has {done.rows:,}.")
    print(f"Model: {version}")


@contextlib.contextmanager
def _newest(model: str) -> Iterator[Path]:
    """Yields the version to add to. Two commands at once take turns, so that neither loses the other's rows."""
    from tfmodels.exports.loading import resolve_version
    from tfmodels.storage import lock

    while True:
        with lock(source := resolve_version(model), announce=True):
            if source == resolve_version(model):
                yield source
                return


def _read(flags: argparse.Namespace, metadata: Mapping[str, Any]) -> Rows:
    from tfmodels.data.loading import load_corpus, remembering

    corpus = load_corpus(Source(data=flags.data, files=remembering(file_options(flags), metadata)), labels="ignored")
    if (kept := metadata["columns"].get("kept")) and corpus.train.kept is None:
        raise TfmodelsError(
            f"The index keeps {listed(kept)}, and {flags.data} lacks some of that. Add the columns, or name those "
            "that it has with --keep-column."
        )
    return corpus.train if "id" in corpus.columns else dataclasses.replace(corpus.train, ids=None)


if __name__ == "__main__":
    sys.exit(main())
