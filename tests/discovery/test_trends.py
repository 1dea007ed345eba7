import math

import numpy as np
import pytest

from tfmodels.data.dates import DAY
from tfmodels.discovery.trends import find_trends, fisher_test

START = 1_704_067_200  # Monday, 1 January 2024


def steady(seed, rows=3000):
    """Returns the topics and days of an inbox that grows as a whole."""
    random = np.random.default_rng(seed)
    return random.integers(-1, 30, rows), 182 * random.random(rows) ** 0.7


def marks(topics, days, flood=None):
    rises = find_trends(topics, START + DAY * days, np.arange(topics.max() + 1) == flood).rises
    return {topic: rise.kind for topic, rise in rises.items()}


def with_rows(topic, added, seed=0):
    topics, days = steady(seed)
    return np.append(topics, [topic] * len(added)), np.append(days, added)


def test_the_test_is_fishers():
    expected = sum(math.comb(9, own) * math.comb(50, 17 - own) for own in range(7, 10)) / math.comb(59, 17)
    assert fisher_test(7, 10, 2, 40) == pytest.approx(expected)


def test_chance_marks_next_to_nothing():
    assert sum(len(marks(*steady(seed))) for seed in range(25)) <= 1


def test_a_surge_is_rising_and_a_late_start_is_new():
    assert marks(*with_rows(3, np.linspace(150, 181, 80))) == {3: "rising"}
    assert marks(*with_rows(30, np.linspace(120, 181, 40))) == {30: "new"}


def test_a_topic_that_always_came_in_bursts_is_not_rising():
    assert marks(*with_rows(30, np.repeat([10, 45, 80, 115, 150, 178], 40))) == {}


@pytest.mark.parametrize("flood", [30, None])
def test_the_end_of_a_flood_makes_nothing_rise(flood):
    topics, days = steady(0)
    assert (
        marks(np.append(topics, [30] * 5000), np.append(np.linspace(0, 182, 3000), days[:2500].repeat(2) / 2), flood)
        == {}
    )


def test_weeks_start_on_monday_and_stray_dates_are_left_out():
    topics, days = with_rows(0, [np.nan, -19_000, 60_000])
    trends = find_trends(topics, START + DAY * (days + 2), np.zeros(30, bool))
    assert (trends.unit, str(trends.starts[0]), trends.totals.sum()) == ("week", "2024-01-01", 3000)
    assert trends.counts[4].tolist() == np.bincount((days[topics == 4] + 2).astype(int) // 7, minlength=27).tolist()
    for dates in ([np.nan] * 2, [START, START + 60]):
        assert find_trends(np.zeros(2, int), np.array(dates), np.zeros(1, bool)) is None
