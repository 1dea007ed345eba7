"""List the rows of a file whose labels are probably wrong, or those most worth labelling next."""

import argparse
import itertools
import math
from typing import Any

from tfmodels.commandline import console
from tfmodels.commandline.answers import print_rows
from tfmodels.commandline.flags import add_data_flags, read_one_file
from tfmodels.system.quiet import load_tensorflow

parser = console.make_parser("review", __doc__)
parser.add_argument("--find", choices=("wrong", "next"), required=True, help="which rows to list")
parser.add_argument("--top", type=int, metavar="N", help="how many (default: up to 100)")
parser.add_argument("--format", choices=("table", "csv", "jsonl"), default="table", help="how to print them")
add_data_flags(parser)


def _review(flags: argparse.Namespace) -> None:
    file = read_one_file(flags, "required" if flags.find == "wrong" else "optional")
    load_tensorflow()
    from tfmodels.upkeep.review import DEFAULT_TOP, review

    found = {name: review(view, flags.find, flags.top) for name, view in file.corpus.by_target.items()}
    # The targets take turns, and a row is listed once, so that a filled-in sheet cannot contradict itself.
    turns = itertools.zip_longest(*(each.rows.tolist() for each in found.values()))
    rows = list(dict.fromkeys(row for turn in turns for row in turn if row is not None))[: flags.top or DEFAULT_TOP]
    fields: dict[str, list[Any]] = {"row": rows}
    for name, each in found.items():
        prefix, places = f"{name}_" * (len(found) > 1), {row: place for place, row in enumerate(each.rows.tolist())}
        suggested = ["|".join(names) or None for names in each.suggested]
        confidence = [None if math.isnan(value) else round(value, 3) for value in each.confidence.tolist()]
        for field, values in {"suggested": suggested, "confidence": confidence}.items():
            fields[prefix + field] = [values[places[row]] if row in places else None for row in rows]
    room = [] if "label" in (*file.corpus.columns, *file.columns) else ["label"]  # somewhere to type the answers
    cells = [[*file.cells[row], *[None] * len(room)] for row in rows]
    print_rows(flags.format, [*file.columns, *room], cells, fields)


main = console.command(parser, _review)

if __name__ == "__main__":
    raise SystemExit(main())
