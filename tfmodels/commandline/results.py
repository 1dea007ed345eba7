"""How `search` prints its results, the matches of a file's rows, and its groups of duplicates."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tfmodels.commandline.answers import print_rows
from tfmodels.commandline.console import aligned, printable
from tfmodels.data.wording import shortened

if TYPE_CHECKING:
    from tfmodels.data.loading import LabelledFile

Record = Mapping[str, Any]

_CELL_WIDTH, _LAST_CELL_WIDTH, _MATCH_WIDTH = 40, 100, 60


def print_results(form: str, records: Sequence[Record], where: Sequence[str]) -> None:
    """Prints each query's results."""
    queries = [record.get("text", record.get("like")) for record in records]
    if form != "table":
        _print_records(form, "query", queries, records)
        return
    for place, (query, record) in enumerate(zip(queries, records, strict=True)):
        print("\n" * bool(place) + printable(f"Like: {query}" if "like" in record else f"Query: {query[:200]}"))
        numbered = enumerate(zip(record["scores"], record["ids"], strict=True), 1)
        leads = [(f"{rank:4}  {score:6.3f}", name) for rank, (score, name) in numbered]
        cause = f"no row with {' and '.join(where)} matches" if where else "no row has any of its keywords"
        _print_table("rank   score", leads, record.get("rows", ()), f"No results: {cause}.")


def print_groups(form: str, groups: Sequence[Record]) -> None:
    """Prints groups of duplicates. The oldest row comes first, and has no score."""
    if form != "table":
        _print_records(form, "group", range(1, len(groups) + 1), groups)
        return
    leads = [
        (f"{number:5}" if score is None else f"{score:13.3f}", name)
        for number, group in enumerate(groups, 1)
        for score, name in zip(group["scores"], group["ids"], strict=True)
    ]
    rows = [row for group in groups for row in group["rows"]]
    _print_table("group   score", leads, rows, "No likely duplicates. --top N lists the N closest pairs.")


def print_matches(form: str, file: "LabelledFile", records: Sequence[Record]) -> None:
    """Prints one line for each row of a file, with its best match. JSON Lines and CSV have the other results too."""

    def best(name: str, default: Any) -> list[Any]:
        return [next(iter(record.get(name, ())), default) for record in records]

    fields = {"match": best("ids", ""), "score": best("scores", None), "duplicate": best("duplicates", False)}
    texts = [cells.get("text", "") for cells in best("rows", {})]
    if form == "jsonl":
        print_rows(
            form, file.columns, file.cells, fields | {name: [each[name] for each in records] for name in records[0]}
        )
    elif form == "csv":
        others = [", ".join(record["ids"][1:]) for record in records]
        print_rows(form, file.columns, file.cells, fields | {"match_text": texts, "other_matches": others})
    else:
        rows, lines = file.corpus.rows, [["id", "match", "score", "duplicate", "text", "match's text"]]
        for name, match, score, likely, *both in zip(rows.ids, *fields.values(), rows.texts, texts, strict=True):
            shown = (shortened(text, _MATCH_WIDTH) for text in both)
            lines.append([name, match, "" if score is None else f"{score:.3f}", "likely" * likely, *shown])
        print(*aligned(lines), sep="\n")


def _print_records(form: str, heading: str, names: Iterable[Any], records: Sequence[Record]) -> None:
    """Prints a line of JSON for each record, or a line of CSV for each of their rows."""
    if form == "jsonl":
        for record in records:
            print(printable(json.dumps(record)))
        return
    lines = [
        (name, record["ids"][place], score, record["rows"][place] if "rows" in record else {})
        for name, record in zip(names, records, strict=True)
        for place, score in enumerate(record["scores"])
    ]
    fields = {field: [line[place] for line in lines] for place, field in enumerate((heading, "id", "score"))}
    print_rows(form, list(lines[0][-1]) if lines else [], [list(line[-1].values()) for line in lines], fields)


def _print_table(heading: str, leads: Sequence[tuple[str, str]], rows: Sequence[Mapping[str, str]], none: str) -> None:
    """Prints leading numbers and ids, followed by the rows' cells, which are cut to fit. The text comes last."""
    names = sorted(rows[0], key="text".__eq__) if rows else []
    limits = dict.fromkeys(names, _CELL_WIDTH) | dict.fromkeys(names[-1:], _LAST_CELL_WIDTH)
    table = [[heading, "id", *names], *map(list, leads)]
    for line, row in zip(table[1:], rows, strict=False):
        line += [shortened(row[name], limit) for name, limit in limits.items()]
    print(*aligned(table) if leads else [printable(none)], sep="\n")
