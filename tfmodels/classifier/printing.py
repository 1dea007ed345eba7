"""How the commands print a classifier's answers and scores."""

from collections.abc import Iterator, Mapping
from typing import Any

from tfmodels.data.wording import listed


def table_fields(answer: Mapping[str, Any], metadata: Mapping[str, Any]) -> list[tuple[str, str, int]]:
    """Returns each column's heading, text and least width."""
    label = answer["label"]
    if "selected" in answer:
        label = ", ".join(answer["labels"][answer["selected"]]) or label
    return [
        ("label", label, max(map(len, answer["labels"]))),
        ("confidence", f"{answer['confidence']:.3f}", 0),
        ("abstain", "yes" if answer["abstain"] else "no", 0),
    ]


def csv_fields(answer: Mapping[str, Any], metadata: Mapping[str, Any]) -> dict[str, Any]:
    """Returns each column's heading and value."""
    fields = {name: answer[name] for name in ("label", "confidence", "abstain")}
    if "selected" in answer:
        fields["selected"] = "|".join(answer["labels"][answer["selected"]])
    return fields


def summary(metrics: Mapping[str, Any], metadata: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yields the headings and lines of a finished run."""
    split = "test" if "test" in metrics else "validation"
    if split in metrics:
        yield from _scores(metrics, split)
    threshold = f"{metadata['calibration']['abstain_below']:.3f}: it abstains at a lower confidence"
    yield "Threshold", threshold + (", and when it selects no class" if metadata["multi_label"] else "")


def _scores(metrics: Mapping[str, Any], split: str) -> Iterator[tuple[str, str]]:
    found = metrics[split]
    if "folds" in metrics:
        spread = f"± {found['accuracy_deviation']:.1%} over {len(metrics['folds'])} folds"
    else:
        spread = "(95% interval {:.1%} to {:.1%})".format(*found["accuracy_interval"])
    rows = f"{found['rows']:,} rows{', out of fold' if found.get('out_of_fold') else ''}"
    yield (
        split.capitalize(),
        f"accuracy {found['accuracy']:.1%} {spread}, macro-F1 {found['macro_f1']:.1%}, on {rows}",
    )
    if (precision := found.get("precision_when_answering")) is not None:
        yield "", f"answers {found['coverage']:.1%} of them, and is right in {precision:.1%} of those"
    for part in dict.fromkeys((split, "validation")):
        if uncovered := metrics.get(part, {}).get("classes_without_rows"):
            yield "", f"no {part} row covers {listed(uncovered, 5)}; such a class counts as 0 in macro-F1"
    if "baseline" in metrics:
        base = metrics["baseline"]
        yield "Baseline", f"accuracy {base['accuracy']:.1%}, macro-F1 {base['macro_f1']:.1%}: {base['name']}"
