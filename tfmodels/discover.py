"""Find the topics of an inbox, name them, and show which are growing."""

import argparse
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tfmodels.commandline import console
from tfmodels.commandline.flags import add_data_flags, read_one_file
from tfmodels.data.loading import LabelledFile
from tfmodels.data.names import distinct
from tfmodels.discovery.names_file import read_names
from tfmodels.discovery.novelty import load_classifier
from tfmodels.system.quiet import load_tensorflow

if TYPE_CHECKING:
    from tfmodels.discovery.results import Discovery

_TOPICS_SHOWN = 15

parser = console.make_parser("discover", __doc__)
parser.add_argument("--topics", type=int, metavar="N", help="how many topics (default: chosen from the texts)")
parser.add_argument(
    "--names", metavar="FILE", help="classes that you know of: a name a line, or names and descriptions"
)
parser.add_argument("--against", metavar="MODEL", help="mark the topics that this classifier has no class for")
parser.add_argument("--seed", type=int, default=0, metavar="N", help="the same seed gives the same topics (default: 0)")
parser.add_argument("--output-dir", metavar="DIR", help="for the tables and the report (default: runs/DATA-topics)")
add_data_flags(parser)


def _discover(flags: argparse.Namespace) -> None:
    file = read_one_file(flags, "optional")
    names = read_names(flags.names) if flags.names else {}
    model = load_classifier(flags.against) if flags.against else None
    folder = Path(flags.output_dir or f"runs/{file.corpus.name}-topics").expanduser()
    folder.mkdir(parents=True, exist_ok=True)  # now, so that a bad path costs no waiting
    load_tensorflow()
    from tfmodels.discovery.finding import discover
    from tfmodels.discovery.output import write_results

    found = discover(file.corpus.rows, count=flags.topics, names=names, against=model, seed=flags.seed)
    columns, cells, texts = _with_texts(file)
    written = dict(zip(columns, write_results(found, folder, file.corpus.name, columns, cells), strict=True))
    train = [
        *("train", "--data", str(folder / "rows.csv"), *(f"--text-column={written[name]}" for name in texts)),
        *("--label-column=topic", "--label-map", str(folder / "topics.csv")),
        # The topics were found in all the months at once, so a backtest on the last ones would say nothing.
        *(["--date-column=none"] if found.trends else []),
        *("--export-dir", f"savedmodels/{file.corpus.name}-router"),
    ]
    lines = [
        ("Report", str(folder / "report.html")),
        ("Tables", f"{folder / 'topics.csv'} and {folder / 'rows.csv'}"),
        ("Next", "Rename topics in topics.csv; equal names merge, and a blank one is left out. Then train a router:"),
        ("", f"{console.program('tfmodels')} {shlex.join(train)}"),
    ]
    print(*_overview(found), "", console.headed(lines), sep="\n")


def _with_texts(file: LabelledFile) -> tuple[list[str], Sequence[Sequence[object]], list[str]]:
    """Returns the file's columns, its cells and the columns of text. A text from nested records gets one of its own."""
    columns, texts = list(file.columns), list(file.corpus.columns.get("text", ["text"]))
    if set(texts) <= set(columns):
        places = [columns.index(name) for name in texts]
        if not any(isinstance(cells[place], list | dict) for cells in file.cells for place in places):
            return columns, file.cells, texts
    columns = distinct([*columns, "text"])
    return columns, [[*own, text] for own, text in zip(file.cells, file.corpus.rows.texts, strict=True)], columns[-1:]


def _overview(found: "Discovery") -> Iterator[str]:
    """Yields the lines of a table of the largest topics, and of those that are rising or have no class."""
    from tfmodels.discovery.report import describe_rise, summarize

    table = [["topic", " rows", "share", "name", ""]]
    for number, topic in enumerate(found.topics):
        rise = found.trends and found.trends.rises.get(number)
        notes = [f"{rise.kind}: {describe_rise(found.trends, number)}"] if found.trends and rise else []
        notes += ["new to the model"] if topic.routing and topic.routing.is_new else []
        if number < _TOPICS_SHOWN or notes:
            share = f"{found.share(topic.rows):5.1%}"
            table.append([f"{number:5}", f"{topic.rows:5,}", share, topic.name, "; ".join(notes)])
    yield from (summarize(found), "", *console.aligned(table))
    if hidden := len(found.topics) - len(table) + 1:
        yield f"and {hidden:,} more"


main = console.command(parser, _discover)

if __name__ == "__main__":
    raise SystemExit(main())
