"""Dates as people save them: which column says when a row was created, and the moment in each of its cells."""

import calendar
import datetime
import functools
import heapq
import math
import re
import time
from collections.abc import Sequence

import numpy as np

from tfmodels.data import names
from tfmodels.data.wording import listed
from tfmodels.errors import TfmodelsError
from tfmodels.system.progress import with_progress
from tfmodels.system.sequences import taken

DAY = 86_400
"""In seconds, the unit of `Rows.dates`."""

_ORDERS = {"day first": (2, 1, 0), "month first": (2, 0, 1), "year first": (0, 1, 2)}  # where year, month and day are
_YEAR_LAST = ("day first", "month first")
_MONTHS = (
    *("jan ene gen", "feb fev", "mar mrz mrt", "apr abr avr", "may mai mag mei", "jun juin giu", "jul juil lug"),
    *("aug ago aou", "sep set", "oct okt out ott", "nov", "dec dez dic"),
)
_MONTH_NUMBERS = {name: number for number, spellings in enumerate(_MONTHS, 1) for name in spellings.split()}
_ZONE_HOURS = {"bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9, "aest": 10, "aedt": 11}
_ZONE_HOURS |= {"edt": -4, "est": -5, "cdt": -5, "cst": -6, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8}
_TIME = re.compile(
    r"(?<!\d)(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?(?:([ap])\.? ?m\b\.?)? ?([a-z]{1,4}\b)? ?"
    r"(?:([+-])(\d\d?):?(\d\d)?(?!\d))?"
)
_EXCEL_DAYS_BEFORE_1970 = 25_569
_LONGEST = 60
_READABLE_SHARE = 0.9

_CREATION = re.compile(
    r"creat|open|receiv|submit|report|logged|raised|filed|erstell|eingang|eroffn|cread|creac|cree|criad|criac|apertur"
    r"|aangemaakt|创建|作成"
)
_OTHER_EVENT = re.compile(
    r"clos|solv|resol|updat|modif|chang|edit|\bdue\b|deadline|complet|finish|\bend|last|latest|assign|respon|repl"
    r"|birth|\bdob\b|expir|purchas|export|account|customer|\buser|sent to|geschloss|aktualis|geander|erledig|fallig"
    r"|cerrad|cierre|resuel|actualiz|vencim|ferm|clotur|mis a jour|echeance"
)
_TIME_WORDS = re.compile(r"date|time|datum|fecha|\b(?:at|on)$")


def find_creation_column(samples: dict[str, Sequence[str]]) -> tuple[str | None, list[str]]:
    """Returns the column that evidently says when each row was created, if one does, and all those of dates.

    Args:
        samples: Some cells of each column, by its name.
    """
    plain = {name: " ".join(names.words(name)) for name in samples}
    dated = [name for name, cells in samples.items() if _holds_dates(cells, plain[name])]
    filled = [name for name in dated if 2 * sum(map(bool, samples[name])) > len(samples[name])]
    possible = [name for name in filled if not _OTHER_EVENT.search(plain[name]) and len({*samples[name]} - {""}) > 1]
    best = [name for name in possible if _CREATION.search(plain[name])] or possible
    return best[0] if len(best) == 1 else None, dated


def parse_dates(cells: Sequence[str], where: str, order: str | None = None) -> tuple[np.ndarray, str | None]:
    """Returns each cell's seconds since 1970 in UTC, or NaN, and the order of day and month if there is one to know.

    Args:
        cells: A whole column. A time with no zone is taken as UTC.
        where: What a message calls the column.
        order: That of an earlier file, for a column that does not prove its own.
    """
    found = np.fromiter(map(_readings, with_progress(cells, "Dates")), (float, len(_ORDERS) + 2), len(cells))
    *moments, is_unordered, is_unclear = found.T
    readings = dict(zip(_ORDERS, moments, strict=True))
    if not is_unordered.any():
        return readings["year first"].copy(), None
    readable = {each: ~np.isnan(at) & (is_unordered > 0) for each, at in readings.items()}

    def example(flags: np.ndarray) -> list[str]:
        return heapq.nsmallest(1, taken(cells, np.flatnonzero(flags)))

    day_only, month_only = (example(readable[a] & ~readable[b]) for a, b in (_YEAR_LAST, _YEAR_LAST[::-1]))
    if readable["year first"].sum() > max(readable[each].sum() for each in _YEAR_LAST):
        order = "year first"
    elif day_only and month_only:
        raise TfmodelsError(
            f"{where} mixes dates with the day first, such as {listed(day_only)}, and with the month first, such "
            f"as {listed(month_only)}. Save them all as 2024-12-31, or pass --date-column none."
        )
    elif day_only or month_only:
        order = _YEAR_LAST[bool(month_only)]
    elif order is None and (unclear := example(readable["day first"] & (is_unclear > 0))):
        raise TfmodelsError(
            f"Does {listed(unclear)} in {where} have the day or the month first? No date there has a day over 12. "
            "Save the dates as 2024-12-31, or pass --date-column none."
        )
    return readings[order or "day first"].copy(), order


@functools.lru_cache(10_000)
def _readings(cell: str) -> tuple[float, ...]:
    """Returns its moment in each of the `_ORDERS`, whether it leaves the order open, and whether that then matters."""
    numbers, seconds = _split(cell) or (["0000"] * 3, 0)
    if len(numbers[0]) >= 4:
        return *[_moment(numbers, seconds, "year first")] * len(_ORDERS), False, False
    return *(_moment(numbers, seconds, order) for order in _ORDERS), True, numbers[0] != numbers[1]


def format_date(seconds: float, form: str = "%Y-%m-%d") -> str:
    """Returns the day of a moment, or any other part of it."""
    return time.strftime(form, time.gmtime(seconds))


def _holds_dates(cells: Sequence[str], name: str) -> bool:
    """Bare numbers are dates only under a name that says so."""
    filled, numbers_count = [cell for cell in cells if cell][:200], _TIME_WORDS.search(name) or _CREATION.search(name)
    readable = sum(
        any(not math.isnan(_moment(*parts, order)) for order in _ORDERS)
        for cell in filled
        if (parts := _split(cell)) and (numbers_count or not re.fullmatch(r"\d+(\.\d+)?|(\d\d?\.){2}\d\d?", cell))
    )
    return 0 < _READABLE_SHARE * len(filled) <= readable


def _split(cell: str) -> tuple[list[str], float] | None:
    """Returns a date's three numbers, with the year first if their order is plain, and the seconds after midnight."""
    if len(cell) > _LONGEST:
        return None
    text, seconds = re.sub(r"(?<=\d)t(?=\d)", " ", " ".join(cell.casefold().split())), 0.0
    if re.fullmatch(r"(19|20)\d{6}", text):
        return [text[:4], text[4:6], text[6:]], 0
    if re.fullmatch(r"[2-5]\d{4}([.,]\d+)?", text):  # as Excel counts days
        return ["1970", "1", "1"], round((float(text.replace(",", ".")) - _EXCEL_DAYS_BEFORE_1970) * DAY)
    if re.fullmatch(r"[12]\d{9}(\d{3})?(\.\d+)?", text):  # Unix time, in seconds or milliseconds
        return ["1970", "1", "1"], float(text[:10])
    if clock := _TIME.search(text):
        hour, minute, second, half, zone, sign, zone_hours, zone_minutes = clock.groups("")
        hours = (int(hour) % 12 + 12 * (half == "p") if half else int(hour)) - _ZONE_HOURS.get(zone, 0)
        offset = int(f"{sign}1") * (60 * int(zone_hours or 0) + int(zone_minutes or 0))
        seconds = 60 * (60 * hours + int(minute) - offset) + int(second or 0)
        text = f"{text[: clock.start()]} {text[clock.end() :]}"
    numbers, words = re.findall(r"[0-9]+", text), names.words(re.sub(r"\d", " ", text))
    months = [month for word in words if (month := _MONTH_NUMBERS.get(word[:4]) or _MONTH_NUMBERS.get(word[:3]))]
    if len(words) > 5:
        return None
    if months and len(numbers) == 2:  # The last, since Tuesday is "mar" in some languages.
        year, day = numbers if len(numbers[0]) == 4 else numbers[::-1]
        return ([str(_year(year)), str(months[-1]), day], seconds) if len(year) in (2, 4) else None
    is_date = len(numbers) == 3 and len(words) <= 3 and re.search(r"\d([-/.年])\s?\d\d?(\1|月)\s?\d", text)
    return (numbers, seconds) if is_date else None


def _year(digits: str) -> int:
    return int(digits) + (0 if len(digits) > 2 else 2000 if int(digits) < 70 else 1900)


def _moment(numbers: Sequence[str], seconds: float, order: str) -> float:
    """Returns NaN where the numbers make no date in this order. Two digits cannot mean a year that is far ahead."""
    year, month, day = (numbers[place] for place in _ORDERS[order])
    try:
        date = datetime.date(_year(year), int(month), int(day))
    except (ValueError, OverflowError):
        return math.nan
    is_likely = {2: date.year <= time.gmtime().tm_year + 1, 4: 1900 <= date.year <= 2200}.get(len(year))
    return calendar.timegm(date.timetuple()) + seconds if is_likely else math.nan
