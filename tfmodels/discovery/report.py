"""The report of `discover`: one page for a manager, which needs no other file."""

import base64
import hashlib
import textwrap
import unicodedata
from typing import Any

import numpy as np

from tfmodels.data.wording import counted, shortened
from tfmodels.discovery.layout import lay_out
from tfmodels.discovery.results import Discovery
from tfmodels.discovery.trends import Trends
from tfmodels.reports.page import render

_COLOURS = "#2f6fd6 #e08a00 #1f9d62 #c43d7e #7a52c7 #0e9bb0 #8c6239 #7f9a12 #d0453a #52647d #b56fd1 #b89b00"
_MAP_WIDTH, _MAP_HEIGHT, _MAP_MARGIN = 1100, 900, 30
_LARGEST = 10
_DATE_FORMS = {"day": "%d %b %Y", "week": "%d %b %Y", "month": "%b %Y", "quarter": "%b %Y", "year": "%Y"}


def render_report(found: Discovery, name: str) -> bytes:
    """Returns the page, given the name of the inbox."""
    trends, total, colours = found.trends, len(found.labels) - found.blank, _COLOURS.split()
    topics = [_topic(found, number) | {"colour": colours[topic.broader]} for number, topic in enumerate(found.topics)]
    regions: list[dict[str, Any]] = []
    for number, broader in enumerate(found.broader):
        own = [topic for topic in topics if topic["broader"] == number]
        chart = trends and _chart(trends.counts[[topic["number"] for topic in own]].sum(axis=0))
        rows = sum(topic.rows for topic in found.topics if topic.broader == number)
        regions.append({"name": broader, "colour": colours[number], "topics": own, "rows": rows, "chart": chart})
    undated = total - int(trends.totals.sum()) if trends else 0
    script = render("discovery.js")
    return render(
        "discovery.html",
        title=f"Topics of {name}",
        summary=summarize(found),
        topics=topics,
        regions=regions,
        largest=topics[:_LARGEST],
        rising=[topics[number] for number in (trends.rises if trends else ())],
        against=found.topics[0].routing is not None,
        **_draw_map(found, topics, regions),
        **({"unit": trends.unit, "periods": _periods(trends), "total": _chart(trends.totals)} if trends else {}),
        undated=f" They leave out {counted(undated, 'row')} with no date, or one far from the rest." * bool(undated),
        strays=f"{counted(found.unplaced, 'row')} had no words, or nothing like any topic." * bool(found.unplaced),
        stray_examples=found.strays,
        script=script.decode(),
        script_hash=base64.b64encode(hashlib.sha256(script).digest()).decode(),
    )


def summarize(found: Discovery) -> str:
    """Returns a sentence or two on the whole inbox."""
    days = found.trends.span if found.trends else ()
    dates = " from {0.day} {0:%b %Y} to {1.day} {1:%b %Y}".format(*days) if days else ""
    broader = f", under {len(found.broader)} broader ones" * (1 < len(found.broader) < len(found.topics))
    rows, topics = counted(len(found.labels) - found.blank, "row"), counted(len(found.topics), "topic")
    strays = f" {found.unplaced:,} of them ({found.share(found.unplaced):.1%}) fit nowhere." * bool(found.unplaced)
    blank = f" This leaves out {counted(found.blank, 'row')} with no text." * bool(found.blank)
    return f"{rows}{dates} in {topics}{broader}.{strays}{blank}"


def describe_rise(trends: Trends, topic: int) -> str:
    """Returns how a topic has grown, or "" if it has not."""
    if (rise := trends.rises.get(topic)) is None:
        return ""
    before = f"{rise.before:.1%}" if rise.before else "none"
    return f"{rise.after:.1%} of the rows since {_periods(trends)[rise.since]}, and {before} before"


def _topic(found: Discovery, number: int) -> dict[str, Any]:
    topic, trends = found.topics[number], found.trends
    rise, unknown = trends.rises.get(number) if trends else None, bool(topic.routing and topic.routing.is_new)
    tags = [rise and rise.kind, unknown and "no class", topic.is_flood and "one template"]
    shown = vars(topic) | {"number": number, "share": found.share(topic.rows), "tags": [*filter(None, tags)]}
    if trends:
        counts, half = trends.counts[number], len(trends.totals) // 2
        growth = (counts[half:].sum() + 5) / (counts[:half].sum() + 5)
        shown |= {"chart": _chart(counts, rise.since if rise else None), "rise": describe_rise(trends, number)}
        shown["growth"] = round(growth + 1e6 * bool(rise), 3)  # Those that are marked sort first.
    return shown | {"unknown": unknown, "routing": topic.routing and str(topic.routing)}


def _periods(trends: Trends) -> list[str]:
    return [f"{day:{_DATE_FORMS[trends.unit]}}".lstrip("0") for day in trends.starts.tolist()]


def _chart(counts: np.ndarray, since: int | None = None) -> dict[str, Any]:
    """Returns the outlines of a bar chart's bars, before a period and from it on."""
    heights = 100 * counts / max(counts.max(), 1)
    bars = [f"M{place}.08 100v-{height:.1f}h.84V100z" for place, height in enumerate(heights)]
    cut = len(bars) if since is None else since
    return {
        "periods": len(bars),
        "most": int(counts.max()),
        "before": "".join(bars[:cut]),
        "after": "".join(bars[cut:]),
    }


def _draw_map(found: Discovery, topics: list[dict[str, Any]], regions: list[dict[str, Any]]) -> dict[str, Any]:
    """Gives the topics and the regions their places, and returns what holds for the whole map."""
    inner, outer = lay_out(*(np.array([topic[key] for topic in topics]) for key in ("centre", "rows", "broader")))
    low, high = (outer.centres - outer.radii[:, None]).min(axis=0), (outer.centres + outer.radii[:, None]).max(axis=0)
    scale = min(np.array([_MAP_WIDTH, _MAP_HEIGHT]) / (high - low))
    for shapes, (centres, radii) in ((topics, inner), (regions, outer)):
        for shape, (x, y), radius in zip(shapes, scale * (centres - (low + high) / 2), scale * radii, strict=True):
            shape |= {"x": round(x, 1), "y": round(y, 1), "radius": round(radius, 1)}
    for region in regions:
        region["lines"] = textwrap.wrap(region["name"], max(int(region["radius"] / 3.6), 18), break_long_words=False)
    for topic in topics:
        places = (topic["places"] * topic["radius"] + [topic["x"], topic["y"]]).round(1).tolist()
        topic["dots"] = [(x, y, text) for (x, y), text in zip(places, topic["sample"], strict=True)]
        topic["lines"] = textwrap.wrap(shortened(topic["name"].replace("_", " "), 40), 11, break_long_words=False)
        wide = max(
            (len(line) + sum(unicodedata.east_asian_width(c) == "W" for c in line) for line in topic["lines"]),
            default=1,
        )
        topic["font"] = round(min(topic["radius"] * min(3.7 / wide, 1.5 / max(len(topic["lines"]), 1)), 14), 1)
    dots, height = sum(len(topic["dots"]) for topic in topics), scale * (high - low)[1] + 2 * _MAP_MARGIN
    return {
        "view": np.round([-_MAP_WIDTH / 2 - _MAP_MARGIN, -height / 2, _MAP_WIDTH + 2 * _MAP_MARGIN, height]).tolist(),
        "dot": round(min(0.3 * scale * np.sqrt(len(topics) / dots), 4), 1),
        "sampled": dots < sum(topic.rows for topic in found.topics),
    }
