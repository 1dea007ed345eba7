"""List the versions of an export folder and the models that are held there, and say which one is live."""

import argparse

from tfmodels.commandline import console

parser = console.make_parser("versions", __doc__)
parser.add_argument("folder", metavar="DIR", help="an export folder")


def _versions(flags: argparse.Namespace) -> None:
    from tfmodels.commandline import summaries
    from tfmodels.exports.versions import survey

    print(summaries.versions(survey(flags.folder)))


main = console.command(parser, _versions)

if __name__ == "__main__":
    raise SystemExit(main())
