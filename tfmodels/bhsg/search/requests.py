"""What the `search_rows` signature takes: a line of options with tabs between them, and then the query.

Clients build requests, so this file does not import TensorFlow.
"""

import re
from collections.abc import Sequence

from tfmodels.errors import TfmodelsError

SIGNATURE = "search_rows"
RESULTS = 100

WHERE = "where "
LIKE = "like "
NO_KEYWORDS = "no-keywords"


def one_line(value: str) -> str:
    """Returns an id or a cell as options name it, with a space for each tab and line break."""
    return re.sub(r"[\t\n]", " ", value)


def where_option(column: str, value: str) -> str:
    """Returns the option that keeps the rows with this cell."""
    return one_line(f"{WHERE}{column}={value}")


def make_request(query: str = "", *, where: Sequence[str] = (), like: str | None = None, hybrid: bool = True) -> str:
    """Returns one request, for a query or else for the indexed row with the id `like`."""
    options = [where_option(*parse_condition(condition)) for condition in where]
    options += [] if like is None else [LIKE + one_line(like)]
    return "\t".join(options + ([] if hybrid else [NO_KEYWORDS])) + "\n" + query


def parse_condition(condition: str) -> tuple[str, str]:
    """Returns the two sides of COLUMN=VALUE."""
    column, sign, value = condition.partition("=")
    if not sign:
        raise TfmodelsError(f"--where takes COLUMN=VALUE; received {condition!r}.")
    return column.strip(), value.strip()


def require_rows(signatures: Sequence[str], feature: str) -> None:
    """Raises `TfmodelsError` for a model whose index holds ids and scores alone."""
    if SIGNATURE not in signatures:
        raise TfmodelsError(
            f"{feature} needs a model from a newer tfmodels than wrote this one. It can still be searched by a "
            "query; train it again for the rest."
        )
