"""Counts of each topic over time, and the test of which topics are rising or new."""

import datetime
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import stats

from tfmodels.data.dates import DAY

_MOST_PERIODS = 40
_UNITS = {"day": ("D", 1), "week": ("D", 7), "month": ("M", 1), "quarter": ("M", 3), "year": ("M", 12)}
_MONDAY = 4  # days from the start of 1970 to its first Monday
_RECENT_SHARES = (1 / 2, 1 / 4, 1 / 8, 1 / 16)  # of the periods
_FALSE_ALARMS = 0.02  # the chance that any topic is marked, when none has changed
_RISING, _NEW = 1.5, 20  # the least growth of a topic's share


class Rise(NamedTuple):
    """A topic that has grown.

    Attributes:
        kind: "rising" or "new".
        since: The first of the periods in which it is higher.
        before: Its share of the rows before then.
        after: Its share from then on.
    """

    kind: str
    since: int
    before: float
    after: float


@dataclass(frozen=True)
class Trends:
    """How the topics' rows are spread over time.

    Attributes:
        span: The first day and the last.
        unit: What a period is, such as "week".
        starts: `[periods]`, the first day of each.
        counts: `[topics, periods]` rows.
        totals: `[periods]` rows, with those of no topic.
        rises: The topics that have grown, by number, the surest first.
    """

    span: tuple[datetime.date, datetime.date]
    unit: str
    starts: np.ndarray
    counts: np.ndarray
    totals: np.ndarray
    rises: dict[int, Rise]


def find_trends(topics: np.ndarray, dates: np.ndarray, floods: np.ndarray) -> Trends | None:
    """Returns the trends, or None if the dates do not span two days.

    Args:
        topics: Each row's topic, or -1.
        dates: Its seconds since 1970, or NaN.
        floods: A flag for each topic that is a flood. Those come and go, and would move every other topic's share.
    """
    dated = _plausible(dates)
    days = (dates[dated] // DAY).astype(np.int64).astype("datetime64[D]")
    if not len(days) or days.min() == days.max():
        return None
    unit, starts = _periods(days.min(), days.max())
    counts = np.zeros((len(floods) + 1, len(starts)), int)
    np.add.at(counts, (topics[dated], np.searchsorted(starts, days, "right") - 1), 1)
    counts, totals = counts[:-1], counts.sum(axis=0)
    edges = np.concatenate([[days.min()], starts[1:], [days.max() + 1]])
    others = totals - counts[floods].sum(axis=0) - counts * ~floods[:, None]
    rises = _rises(counts, others, totals, np.diff(edges).astype(int))
    return Trends((days.min().item(), days.max().item()), unit, starts, counts, totals, rises)


def _plausible(dates: np.ndarray) -> np.ndarray:
    """Flags the dates that are given, but for those few that lie far from all others, such as 1970 or 2204."""
    if np.isnan(dates).all():
        return np.zeros(len(dates), bool)
    early, late = np.nanquantile(dates, [0.02, 0.98], method="nearest")
    margin = late - early + DAY
    return (dates >= early - margin) & (dates <= late + margin / 4)


def _periods(first: np.datetime64, last: np.datetime64) -> tuple[str, np.ndarray]:
    """Returns the shortest unit that needs few enough periods, and their first days."""
    starts = {}
    for unit, (base, step) in _UNITS.items():
        low, high = (int(day.astype(f"datetime64[{base}]").astype(int)) for day in (first, last))
        low -= (low - _MONDAY * (unit == "week")) % step
        starts[unit] = np.arange(low, high + 1, step).astype(f"datetime64[{base}]").astype("datetime64[D]")
    unit = next((unit for unit in starts if len(starts[unit]) <= _MOST_PERIODS), "year")
    return unit, starts[unit]


def _rises(counts: np.ndarray, others: np.ndarray, totals: np.ndarray, days: np.ndarray) -> dict[int, Rise]:
    """Compares each topic's last periods with its earlier ones, given the `others` rows that it is measured against."""
    cuts = {len(totals) - max(round(share * len(totals)), 1) for share in _RECENT_SHARES}
    found = []
    for cut in sorted(cuts):
        (before, after), (others_before, others_after) = (_sums(each, cut) for each in (counts, others))
        spread = _dispersion(counts[:, :cut], others[:, :cut])
        by_share = fisher_test(after / spread, others_after / spread, before / spread, others_before / spread)
        # A share also grows when the rest of the inbox shrinks, so there must be more rows a day as well.
        recent, earlier = np.round([after / spread, before / spread])
        chances = np.maximum(by_share, stats.binom.sf(recent - 1, recent + earlier, days[cut:].sum() / days.sum()))
        shares = before / max(totals[:cut].sum(), 1), after / totals[cut:].sum()
        grown, new = (
            after * (before + others_before) >= least * before * (after + others_after) for least in (_RISING, _NEW)
        )
        # What rose half the time ago and has stayed level since is no news, unless it was not there before.
        grown &= new | (cut > min(cuts)) | (len(cuts) == 1)
        for topic in np.flatnonzero(grown & (chances * len(counts) * len(cuts) < _FALSE_ALARMS)).tolist():
            rise = Rise("new" if new[topic] else "rising", cut, float(shares[0][topic]), float(shares[1][topic]))
            found.append((chances[topic], topic, rise))
    rises: dict[int, Rise] = {}
    for _, topic, rise in sorted(found):
        # A topic that began between two cuts is new at the earlier one, even if the later one is surer.
        if topic not in rises or (rise.kind == "new" != rises[topic].kind):
            rises[topic] = rise
    return rises


def fisher_test(own: np.ndarray, others: np.ndarray, own_before: np.ndarray, others_before: np.ndarray) -> np.ndarray:
    """Returns the chance that at least so many of a topic's rows would be recent, were the dates dealt at random."""
    own, others, own_before, others_before = np.round([own, others, own_before, others_before])
    total = np.maximum(own + others + own_before + others_before, 1)
    return stats.hypergeom.sf(own - 1, total, own + own_before, own + others)


def _sums(counts: np.ndarray, cut: int) -> tuple[np.ndarray, np.ndarray]:
    return counts[:, :cut].sum(axis=1), counts[:, cut:].sum(axis=1)


def _dispersion(counts: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Returns how many times more each topic's share jumps between periods than independent rows would make it.

    Tickets come in bursts. Only neighbouring periods are compared, so that steady growth does not count as noise.
    """
    rows = counts + others
    both = rows[:, 1:] + rows[:, :-1]
    share = (counts[:, 1:] + counts[:, :-1]) / np.maximum(both, 1)
    variance = share * (1 - share) * rows[:, 1:] * rows[:, :-1] / np.maximum(both, 1)
    squares = (counts[:, 1:] - share * rows[:, 1:]) ** 2 / np.where(variance > 0, variance, np.inf)
    return np.maximum(squares.sum(axis=1) / np.maximum((variance > 0).sum(axis=1), 1), 1)
