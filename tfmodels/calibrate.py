"""Publish the next version of a classifier, with the same weights and a new threshold for abstaining."""

import argparse
import dataclasses
import sys
from collections.abc import Sequence

from tfmodels.commandline import console
from tfmodels.commandline.data_flags import add_file_flags, file_options
from tfmodels.data.source import FileOptions
from tfmodels.errors import TfmodelsError
from tfmodels.kinds import kind_of


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command and returns its exit status."""
    parser = console.make_parser("calibrate", __doc__)
    parser.add_argument("model", metavar="MODEL", help="an export folder, or one version of it")
    parser.add_argument("--data", metavar="FILE", help="recent labelled rows; an unknown label means out of scope")
    parser.add_argument("--out-of-scope", metavar="FILE", help="texts that belong to no class")
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--target-precision", type=float, metavar="X", help="the share of answers that must be right")
    either.add_argument("--coverage", type=float, metavar="X", help="the share of texts to answer")
    either.add_argument("--threshold", type=float, metavar="X", help="the confidence below which to abstain")
    parser.add_argument("--export-dir", metavar="DIR", help="for the new version (default: the model's own folder)")
    add_file_flags(parser)
    return console.run(_calibrate, parser.parse_args(argv))


def _calibrate(flags: argparse.Namespace) -> None:
    from tfmodels.commandline import summaries
    from tfmodels.data.corpus import Rows
    from tfmodels.data.loading import remembering, stream_texts
    from tfmodels.exports.loading import read_metadata, resolve_version
    from tfmodels.upkeep.reading import read_rows
    from tfmodels.upkeep.recalibration import Goal, publish_recalibrated

    goal, source = Goal(flags.target_precision, flags.coverage, flags.threshold), resolve_version(flags.model)
    metadata, options = read_metadata(source), file_options(flags)
    if not kind_of(metadata).maintained:
        raise TfmodelsError(f"calibrate is for classifiers, and this is a {metadata['kind']} model.")
    if not (flags.export_dir or source.resolve().name.isdigit()):
        raise TfmodelsError(f"{source} is not a numbered version in an export folder. Name one with --export-dir.")
    export_dir = flags.export_dir or (source if source.name.isdigit() else source.resolve()).parent
    rows, out_of_scope = read_rows(flags.data, options, metadata) if flags.data else Rows(), []
    if flags.out_of_scope:
        if flags.data and flags.out_of_scope.lower().endswith(".txt"):  # the flags describe the other file
            options = FileOptions(encoding=options.encoding)
        options = dataclasses.replace(options, label_column=None, id_column=None, group_column=None, weight_column=None)
        out_of_scope = [text for text, _ in stream_texts(flags.out_of_scope, remembering(options, metadata))]
    version, found = publish_recalibrated(source, export_dir, rows, out_of_scope, goal)
    print(summaries.calibration(found, version))


if __name__ == "__main__":
    sys.exit(main())
