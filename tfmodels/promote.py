"""Publish a copy of a model under the next number, past the gate: release a held model, or roll back."""

import argparse

from tfmodels.commandline import console
from tfmodels.errors import TfmodelsError

parser = console.make_parser("promote", __doc__)
parser.add_argument("version", metavar="VERSION", help="a version or a held model, such as DIR/3 or DIR/held-1")
parser.add_argument("--export-dir", metavar="DIR", help="where to publish it (default: the folder that it is in)")


def _promote(flags: argparse.Namespace) -> None:
    from tfmodels.exports import versions
    from tfmodels.exports.loading import is_version, resolve_version

    source = resolve_version(flags.version)
    if not flags.export_dir and not is_version(flags.version):
        raise TfmodelsError(f"Name one version, such as {source}. `tfmodels versions` lists them.")
    version = versions.promote(source, versions.home_of(source, flags.export_dir))
    print(console.printable(f"{version} is live. It is a copy of {source}."))


main = console.command(parser, _promote)

if __name__ == "__main__":
    raise SystemExit(main())
