"""Reading `--names`: the classes that the user knows of."""

from collections.abc import Iterable

from tfmodels.data.copies import normalize
from tfmodels.data.readers.opening import open_table, unzipped_path
from tfmodels.data.readers.table import cell_text, unnamed
from tfmodels.data.source import FileOptions
from tfmodels.errors import TfmodelsError

_HEADINGS = ("name", "names", "class", "label", "category", "intent", "topic", "queue")


def read_names(path: str) -> dict[str, str]:
    """Returns the names on a file's lines, or in a table's first column, each with its description or ""."""
    # A name may hold a comma, so only a tab parts the lines of a text file.
    is_lines = unzipped_path(path).suffix.lower() in ("", ".txt")
    with open_table(path, FileOptions(separator="\t" if is_lines else None)) as table:
        rows = [[cell_text(cell).strip() for cell in cells] for cells in table.rows]
    # Names look like headings, so the reader's guess at a header does not count here.
    first = ["" if name == unnamed(place) else name for place, name in enumerate(table.columns)]
    rows = [cells for cells in [first * (not table.form.startswith("plain lines")), *rows] if any(cells)]
    name, description = 0, 1
    if rows and (headings := [normalize(cell) for cell in rows[0]]) and _is_header(headings):
        name = headings.index("name") if "name" in headings else 0
        description = headings.index("description") if "description" in headings else 1 if name == 0 else len(headings)
        rows = rows[1:]
    return distinct_names(("".join(row[name : name + 1]), "".join(row[description : description + 1])) for row in rows)


def _is_header(headings: list[str]) -> bool:
    return headings[0] in _HEADINGS or "description" in headings


def distinct_names(entries: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Returns each name once, as it is first spelled, with all that is said of it."""
    spellings: dict[str, str] = {}
    names: dict[str, str] = {}
    for name, description in entries:
        if name.strip():
            spelled = spellings.setdefault(normalize(name), name.strip())
            names[spelled] = f"{names.get(spelled, '')} {description}".strip()
    if not names:
        raise TfmodelsError(
            "The list of names is empty. Give a name on each line, or a table of names and descriptions."
        )
    return names
