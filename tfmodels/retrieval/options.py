"""Reading a request's options inside the graph, and finding the rows that they allow."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfmodels.data.dates import DAY
from tfmodels.retrieval.keywords import fingerprints
from tfmodels.retrieval.requests import DATE, LIKE, NO_KEYWORDS, OWN_ID, where_option
from tfmodels.retrieval.table import Columns, Table
from tfmodels.text.layout import true_places

_MOST_OPTIONS = 256
_NUMBER = r"[-+]?(?:\d{1,20}(?:\.\d{0,20})?|\.\d{1,20})"
_DAY = r"(\d{4})-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
_MOMENT = _DAY + r"(?:[T ]([01]\d|2[0-3]):([0-5]\d)(?::([0-5]\d)(?:\.\d+)?)?(?:Z|([-+])(\d\d):?(\d\d))?)?"
_A_DATE = "a date such as 2024-12-31 or 2024-12-31T09:30"


class Options(NamedTuple):
    """What one request asks for.

    Attributes:
        allowed: A flag for each row that may be found.
        liked: The number of the row that stands in for the query, or -1.
        date: When the query was written, in float64 seconds, or NaN.
        hybrid: Whether keywords count.
        error: What is wrong with the request, or "".
    """

    allowed: tf.Tensor
    liked: tf.Tensor
    date: tf.Tensor
    hybrid: tf.Tensor
    error: tf.Tensor

    @classmethod
    def none(cls, table: Table) -> "Options":
        """Returns those of a plain query."""
        return cls(tf.ones_like(table.embedded), *map(tf.constant, (-1, np.float64("nan"), True, "")))

    @classmethod
    def read(cls, line: tf.Tensor, query: tf.Tensor, table: Table, columns: Columns, *, numbered: bool) -> "Options":
        """Reads a line of options. If ids are row numbers, a row is the query's own only if it has its text too."""
        line = tf.strings.unicode_transcode(line, "UTF-8", "UTF-8")
        options = tf.raw_ops.StringSplitV2(input=line[None], sep="\t", maxsplit=_MOST_OPTIONS - 1).values
        (is_like, like), (is_own, own), (is_date, date) = (_argument(options, name) for name in (LIKE, OWN_ID, DATE))
        has_like, has_date = tf.reduce_any(is_like), tf.reduce_any(is_date)
        is_liked = has_like & tf.equal(table.id_keys, fingerprints(like))
        is_itself = tf.reduce_any(is_own) & tf.equal(table.id_keys, fingerprints(own))
        is_itself &= tf.equal(table.text_keys, fingerprints(query)) if numbered else True
        liked = tf.cast(tf.reduce_max(tf.concat([true_places(is_liked), [-1]], 0)), tf.int32)
        moment = _moments(date[None])[1][0]
        equal, is_equality = _equal_cells(options, table, columns)
        within, is_comparison, error = _compare_cells(tf.where(is_equality, "", options), table, columns)

        is_flag = tf.equal(options, NO_KEYWORDS)
        unknown = ~(is_like | is_own | is_date | is_equality | is_comparison | is_flag | tf.equal(options, ""))
        names = _encoded(", ".join(columns.columns)) or b"none"
        advice = b"'. The columns of this index are: " + names + b". Others can be stored with --keep-column."
        heads = tf.strings.regex_replace(options, "([<>]=?|=).*", r"\1")
        too_many = tf.strings.regex_full_match(options[-1], r".*\t.*")
        for is_wrong, message in (
            (has_date & tf.math.is_nan(moment), f"The option date takes {_A_DATE}; received '" + date + "'."),
            (has_like & (liked < 0), "No indexed row has the id '" + like + "'."),
            (tf.reduce_any(unknown), "Cannot search with '" + _first(heads, unknown) + advice),
            (too_many, f"A request can have at most {_MOST_OPTIONS} options."),
        ):
            error = tf.where(is_wrong, message, error)
        allowed = equal & within & ~(is_liked | is_itself | (table.dates > moment)) & tf.equal(error, "")
        return cls(allowed, liked, moment, ~tf.reduce_any(is_flag), error)


def split_requests(requests: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns each request's line of options, and its query. A request of one line is a query."""
    parts = tf.raw_ops.StringSplitV2(input=requests, sep="\n", maxsplit=1)
    shape = tf.stack([tf.size(requests, tf.int64), 2])
    first, rest = tf.unstack(
        tf.raw_ops.SparseToDense(
            sparse_indices=parts.indices, output_shape=shape, sparse_values=parts.values, default_value=""
        ),
        2,
        axis=1,
    )
    has_options = tf.strings.length(first) < tf.strings.length(requests)
    return tf.where(has_options, first, ""), tf.where(has_options, rest, requests)


def _argument(options: tf.Tensor, name: str) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns flags for the options of one name, and what follows that name in the first of them, or ""."""
    flags = tf.equal(tf.strings.substr(options, 0, len(name)), name)
    return flags, tf.strings.regex_replace(_first(options, flags), f"^{name}", "")


def _first(strings: tf.Tensor, flags: tf.Tensor) -> tf.Tensor:
    return tf.concat([tf.gather(strings, true_places(flags)), [""]], 0)[0]


def _name_columns(options: tf.Tensor, ending: str, columns: Columns) -> tf.Tensor:
    """Returns `[options, columns]` flags for the column that each option names before an `ending`."""
    heads = tf.constant([_encoded(where_option(name, "")) for name in columns.columns], tf.string)
    named = tf.equal(tf.strings.regex_replace(options, ending, "=")[:, None], heads)
    return named & tf.strings.regex_full_match(options, f".*{ending}")[:, None]


def _equal_cells(options: tf.Tensor, table: Table, columns: Columns) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns flags for the rows with one of the wanted cells in every named column, and for the options read."""
    named = _name_columns(options, "=.*", columns)
    used = true_places(tf.reduce_any(named, 0))

    def filtered() -> tf.Tensor:
        wanted, cells = tf.sort(fingerprints(options)), tf.gather(table.cell_keys, used, axis=1)
        places = tf.minimum(tf.searchsorted(wanted, tf.reshape(cells, [-1])), tf.size(wanted) - 1)
        return tf.reduce_all(tf.equal(tf.reshape(tf.gather(wanted, places), tf.shape(cells)), cells), 1)

    return tf.cond(tf.size(used) > 0, filtered, lambda: tf.ones_like(table.embedded)), tf.reduce_any(named, 1)


def _compare_cells(options: tf.Tensor, table: Table, columns: Columns) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns flags for the rows that meet every comparison, flags for the options read, and any error."""
    named = _name_columns(options, "[<>][^<>]*$", columns)
    used, is_read = true_places(tf.reduce_any(named, 0)), tf.reduce_any(named, 1)

    def filtered() -> tuple[tf.Tensor, tf.Tensor]:
        given = tf.strings.regex_replace(options, ".*[<>]=?", "")
        numbers = tf.where(tf.strings.regex_full_match(given, _NUMBER), given, "nan")
        by_date = tf.reduce_any(named & tf.constant(list(map(columns.holds_dates, columns.columns)), tf.bool), 1)
        first, last = (tf.where(by_date, each, tf.strings.to_number(numbers, tf.float64)) for each in _moments(given))
        above, or_equal = (tf.strings.regex_full_match(options, f".*{each}[^<>]*") for each in (">", "[<>]="))
        far = np.float64("inf")
        lowest = tf.where(or_equal, first, tf.math.nextafter(last, tf.fill(tf.shape(last), far)))
        highest = tf.where(or_equal, last, tf.math.nextafter(first, tf.fill(tf.shape(first), -far)))
        asked, values = tf.gather(named, used, axis=1), tf.gather(table.cell_values, used, axis=1)
        within = values >= tf.reduce_max(tf.where(asked & above[:, None], lowest[:, None], -far), 0)
        within &= values <= tf.reduce_min(tf.where(asked & ~above[:, None], highest[:, None], far), 0)

        blank = tf.reduce_any(asked & tf.reduce_all(tf.math.is_nan(values), 0), 1)
        causes = tf.where(by_date, f"it takes {_A_DATE}.", "it takes a number such as 12.5.")
        causes = tf.where(blank, "that column holds no dates or numbers.", causes)
        errors = "Cannot search with '" + options + "': " + causes
        return tf.reduce_all(within, 1), _first(errors, blank | (is_read & tf.math.is_nan(first)))

    within, error = tf.cond(tf.size(used) > 0, filtered, lambda: (tf.ones_like(table.embedded), tf.constant("")))
    return within, is_read, error


def _moments(strings: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the first and the last second of each ISO 8601 day or time, or NaN. Without a zone, it is in UTC."""
    valid = tf.strings.regex_full_match(strings, _MOMENT)
    fields = tf.strings.regex_replace(
        tf.where(valid, strings, "1970-01-01"), _MOMENT, r"\1 \2 \3 0\4 0\5 0\6 \70\8 \70\9"
    )
    numbers = tf.strings.to_number(tf.raw_ops.StringSplitV2(input=fields, sep=" ").values, tf.float64)
    year, month, day, hour, minute, second, zone_hours, zone_minutes = tf.unstack(tf.reshape(numbers, [-1, 8]), axis=1)
    # Years that begin in March have their leap day at the end, and their months repeat every 153 days.
    year, month = year - tf.cast(month < 3, tf.float64), (month + 9) % 12
    days = 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day - 719_469
    first = DAY * days + 60 * (60 * (hour - zone_hours) + minute - zone_minutes) + second
    first = tf.where(valid, first, np.float64("nan"))
    return first, first + tf.cast(tf.strings.regex_full_match(strings, _DAY), tf.float64) * (DAY - 1)


def _encoded(string: str) -> bytes:
    return string.encode(errors="replace")
