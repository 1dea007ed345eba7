"""Add rows to a BHSG model's corpus, replace them or remove them, and publish the next version without training."""

import argparse
import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tfmodels.commandline import console
from tfmodels.commandline.flags import add_file_flags, file_options
from tfmodels.data.corpus import Corpus, Rows
from tfmodels.data.source import Source
from tfmodels.data.wording import counted, listed
from tfmodels.errors import TfmodelsError
from tfmodels.exports import versions
from tfmodels.exports.loading import ServedModel, read_metadata, require_model, resolve_version
from tfmodels.system.quiet import load_tensorflow
from tfmodels.system.storage import lock

_FEW_ROWS = 10_000

parser = console.make_parser("index", __doc__)
parser.add_argument("model", metavar="MODEL", help="an export folder, or one version of it")
parser.add_argument("--data", metavar="FILE", help="rows to add or replace, in the columns of the training file")
parser.add_argument("--remove", metavar="ID", action="append", default=[], help="a row to delete; repeatable")
parser.add_argument("--export-dir", metavar="DIR", help="for the new version (default: the model's own folder)")
add_file_flags(parser)


def _index(flags: argparse.Namespace) -> None:
    if not (flags.data or flags.remove):
        raise TfmodelsError("Give --data FILE with rows to add, or --remove ID.")
    with _newest(flags.model) as source:
        require_model(metadata := read_metadata(source), "bhsg", "index")
        export_dir = versions.home_of(source, flags.export_dir)
        corpus = _read(flags, metadata) if flags.data else Corpus.of("", Rows())
        load_tensorflow()
        from tfmodels.bhsg.indexing import revise_index
        from tfmodels.upkeep import gate

        changes = [f"with {corpus.name}"] * bool(flags.data)
        changes += [f"without {counted(len(set(flags.remove)), 'row')}"] * bool(flags.remove)
        origin = f"index {versions.describe(source, export_dir)} {' and '.join(changes)}"
        with versions.staging(export_dir, "bhsg") as staged:
            model = ServedModel(source, optimize=len(corpus.rows) > _FEW_ROWS)
            done = revise_index(model, staged, corpus.rows, flags.remove, has_ids="id" in corpus.columns)
            verdict = gate.submit(staged, origin, parent=source)
    added = f"Added {counted(done.added, 'row')} and replaced {done.replaced:,}. " * bool(flags.data)
    removed = f"Removed {counted(done.removed, 'row')}. " * bool(flags.remove)
    print(f"{removed}{added}The index has {done.rows:,}.")
    print(f"Model: {verdict.version}")
    verdict.require_live()
    if flags.remove:
        print("Earlier versions and the run folder still hold what was removed. To be rid of it, delete those too.")


@contextlib.contextmanager
def _newest(model: str) -> Iterator[Path]:
    """Yields the version to add to. Two commands at once take turns, so that neither loses the other's rows."""
    while True:
        with lock(source := resolve_version(model), announce=True):
            if source == resolve_version(model):
                yield source
                return


def _read(flags: argparse.Namespace, metadata: Mapping[str, Any]) -> Corpus:
    from tfmodels.data.loading import load_corpus, with_trained_columns

    corpus = load_corpus(
        Source(data=flags.data, files=with_trained_columns(file_options(flags), metadata)), labels="ignored"
    )
    if (kept := metadata["columns"].get("kept")) and "kept" not in corpus.columns:
        raise TfmodelsError(
            f"The index keeps {listed(kept)}, and {flags.data} lacks some of that. Add the columns, or name those "
            "that it has with --keep-column."
        )
    return corpus


main = console.command(parser, _index)

if __name__ == "__main__":
    raise SystemExit(main())
