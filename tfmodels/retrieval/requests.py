"""What the `search_rows` signature takes: a line of options with tabs between them, and then the query.

Clients build requests, so this file does not import TensorFlow.
"""

import math
import re
from collections.abc import Sequence

from tfmodels.data.dates import DAY, format_date
from tfmodels.errors import TfmodelsError

SIGNATURE = "search_rows"
RESULTS = 100

WHERE = "where "
LIKE = "like "
OWN_ID = "id "
DATE = "date "
NO_KEYWORDS = "no-keywords"

_CONDITION = re.compile(r"(.*?)([<>]=?|=)(.*)", re.DOTALL)


def one_line(value: str) -> str:
    """Returns an id or a cell as options name it, with a space for each tab and line break."""
    return value.replace("\t", " ").replace("\n", " ")


def where_option(column: str, value: str, operator: str = "=") -> str:
    """Returns the option that keeps the rows whose cell compares so with a value."""
    return one_line(f"{WHERE}{column}{operator}{value}")


def make_request(
    query: str = "",
    *,
    where: Sequence[str] = (),
    like: str | None = None,
    hybrid: bool = True,
    own_id: str = "",
    date: float = math.nan,
) -> str:
    """Returns one request.

    Args:
        query: What to look for.
        where: Conditions such as "Status=Open" and "Created>=2024-01-31".
        like: The id of an indexed row to look for, in place of a query.
        hybrid: Whether keywords count.
        own_id: The query's own id, if it may be an indexed row.
        date: When the query was written, in seconds since 1970. Midnight stands for the whole day.
    """
    options = []
    for condition in where:
        if not (parts := _CONDITION.fullmatch(condition)):
            raise TfmodelsError(f"--where takes COLUMN=VALUE, or >=, <=, > or < for the =; received {condition!r}.")
        options.append(where_option(parts[1].strip(), parts[3].strip(), parts[2]))
    options += [] if like is None else [LIKE + one_line(like)]
    options += [OWN_ID + one_line(own_id)] if own_id else []
    if not math.isnan(date):
        options.append(DATE + format_date(date, "%Y-%m-%dT%H:%M:%S" if date % DAY else "%Y-%m-%d"))
    return "\t".join(options + ([] if hybrid else [NO_KEYWORDS])) + "\n" + query
