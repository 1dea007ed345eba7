"""How the commands print BHSG's embeddings, scores and search results."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tfmodels.reports.lines import plain_lines

_CELL_WIDTH, _LAST_CELL_WIDTH = 40, 100


def table_fields(answer: Mapping[str, Any], metadata: Mapping[str, Any]) -> list[tuple[str, str, int]]:
    """Returns each column's heading, text and least width."""
    start = " ".join(f"{value:+.3f}" for value in answer["embedding"][:4])
    return [("known words", str(answer["known_words"]), 0), ("embedding", f"{start} …", 29)]


def csv_fields(answer: Mapping[str, Any], metadata: Mapping[str, Any]) -> dict[str, Any]:
    """Returns each column's heading and value."""
    fields = {f"embedding_{n}": value for n, value in enumerate(answer["embedding"])}
    return {**fields, "known_words": answer["known_words"]}


def summary(metrics: Mapping[str, Any], metadata: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yields the headings and lines of a finished run."""
    return plain_lines({part: metrics[part] for part in ("test", "training") if part in metrics})


def result_table(records: Sequence[Mapping[str, Any]], where: Sequence[str]) -> list[str]:
    """Returns the lines that show each query's results."""
    lines: list[str] = []
    for record in records:
        lines += [""] * bool(lines) + [
            f"Like: {record['like']}" if "like" in record else f"Query: {record['text'][:200]}"
        ]
        numbered = enumerate(zip(record["scores"], record["ids"], strict=True), 1)
        leads = [(f"{rank:4}  {score:6.3f}", name) for rank, (score, name) in numbered]
        cause = f"no row with {' and '.join(where)} matches" if where else "no row has any of its keywords"
        lines += _aligned("rank   score", leads, record.get("rows", ())) if leads else [f"No results: {cause}."]
    return lines


def pair_table(records: Sequence[Mapping[str, Any]]) -> list[str]:
    """Returns the lines that show pairs of duplicates, two lines a pair."""
    leads: list[tuple[str, str]] = []
    for rank, record in enumerate(records, 1):
        leads += zip((f"{rank:4}  {record['score']:6.3f}", ""), record["ids"], strict=True)
    rows = [row for record in records for row in record["rows"]]
    return (
        _aligned("pair   score", leads, rows) if leads else ["No likely duplicates. --top N lists the N closest pairs."]
    )


def _aligned(heading: str, leads: Sequence[tuple[str, str]], rows: Sequence[Mapping[str, str]]) -> list[str]:
    """Returns a table of leading numbers and ids, followed by the rows' cells, which are cut to fit."""
    names = list(rows[0]) if rows else []
    limits = dict.fromkeys(names, _CELL_WIDTH) | dict.fromkeys(names[-1:], _LAST_CELL_WIDTH)
    table = [[heading, "id", *names], *map(list, leads)]
    for line, row in zip(table[1:], rows, strict=False):
        for name, limit in limits.items():
            cell = " ".join(row[name].split())
            line.append(cell if len(cell) <= limit else cell[: limit - 1] + "…")
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in table]
