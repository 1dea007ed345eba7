"""How each kind of model's answers and scores are printed. An answer is one row of a signature's outputs."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from tfmodels.data.wording import listed
from tfmodels.exports.targets import metadata_by_target, target_names

Values = Mapping[str, Any]
Lines = Iterator[tuple[str, str]]


class Printing(NamedTuple):
    """One kind's views. Each function also takes the model's metadata.

    Attributes:
        table_fields: Returns each column's heading, text and least width, for an answer.
        csv_fields: Returns each column's heading and value, for an answer.
        summary: Yields the headings and lines of a finished run's metrics.
        command: What to try on a new model.
    """

    table_fields: Callable[[Values, Values], list[tuple[str, str, int]]]
    csv_fields: Callable[[Values, Values], dict[str, Any]]
    summary: Callable[[Values, Values], Lines]
    command: str = "predict"


def flatten(values: Values, prefix: str = "") -> Lines:
    """Yields the name and the printed form of each value, however deep it lies."""
    for key, value in values.items():
        name = prefix + key.replace("_", " ")
        if isinstance(value, Mapping):
            yield from flatten(value, f"{name} ")
        elif isinstance(value, list) and all(isinstance(part, str) for part in value):
            yield name, listed(value) or "none"
        elif value is not None:
            parts = value if isinstance(value, list | tuple) else [value]
            yield name, " to ".join(f"{part:.4f}" if isinstance(part, float) else str(part) for part in parts)


def _plain_summary(metrics: Values, metadata: Values) -> Lines:
    for part in filter(metrics.__contains__, ("test", "train", "training")):
        yield part.capitalize(), ", ".join(f"{name} {value}" for name, value in flatten(metrics[part]))


def _by_target(answer: Values, metadata: Values) -> dict[str, Values]:
    """Returns each target's part of an answer by its name, which is "" for the only one."""
    names = list(metadata_by_target(metadata)) if metadata.get("other_targets") else target_names(answer)
    keys = ("label", "confidence", "abstain", "labels", "selected")
    return {name: {key: answer[own] for key in keys if (own := f"{name}_{key}") in answer} for name in names} or {
        "": answer
    }


def _classifier_table(answer: Values, metadata: Values) -> list[tuple[str, str, int]]:
    fields, described = [], metadata_by_target(metadata) if metadata.get("other_targets") else {}
    for name, own in _by_target(answer, metadata).items():
        selected = ", ".join(own["labels"][own["selected"]]) if "selected" in own else ""
        classes = described[name]["labels"] if described else own.get("labels", [" " * 24])
        fields.append((name or "label", selected or own["label"], max(map(len, classes))))
        fields += [("confidence", f"{own['confidence']:.3f}", 0), ("abstain", "yes" if own["abstain"] else "no", 0)]
    return fields


def _classifier_csv(answer: Values, metadata: Values) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, own in ({"": answer} | _by_target(answer, metadata)).items():
        selected = {"selected": "|".join(own["labels"][own["selected"]])} if "selected" in own else {}
        plain = {key: own[key] for key in ("label", "confidence", "abstain")} | selected
        fields |= {f"{name}_{key}" if name else key: value for key, value in plain.items()}
    return fields


def _classifier_summary(metrics: Values, metadata: Values) -> Lines:
    for name, own in metadata_by_target(metadata).items():
        if "targets" in metrics:
            yield (
                "Target",
                own["columns"]["label"][0] + (f", which refines {own['refines']}" if own.get("refines") else ""),
            )
        yield from _target_summary(metrics["targets"][name] if "targets" in metrics else metrics, own)
    if metrics.get("test", {}).get("backtest"):
        yield (
            "Note",
            "A backtest scores the latest rows with a fit to the earlier ones. The export has learned from all.",
        )


def _target_summary(metrics: Values, metadata: Values) -> Lines:
    split, calibration = "test" if "test" in metrics else "validation", metadata["calibration"]
    if found := metrics.get(split):
        if "folds" in metrics:
            spread = f"± {found['accuracy_deviation']:.1%} over {len(metrics['folds'])} folds"
        else:
            spread = "(95% interval {:.1%} to {:.1%})".format(*found["accuracy_interval"])
        rows = f"{found['rows']:,} rows{', out of fold' if found.get('out_of_fold') else ''}"
        yield (
            "Backtest" if found.get("backtest") else split.capitalize(),
            f"accuracy {found['accuracy']:.1%} {spread}, macro-F1 {found['macro_f1']:.1%}, on {rows}",
        )
        if (precision := found.get("precision_when_answering")) is not None:
            yield "", f"answers {found['coverage']:.1%} of them, and is right in {precision:.1%} of those"
        if uncovered := found.get("classes_without_rows"):
            yield "", f"no {split} row has {listed(uncovered, 5)}, so macro-F1 is over the other classes"
    if base := metrics.get("baseline"):
        yield "Baseline", f"accuracy {base['accuracy']:.1%}, macro-F1 {base['macro_f1']:.1%}: {base['name']}"
        yield "", f"the commonest class has {base['commonest_class']:.1%} of the rows"
    if gains := metrics.get("features"):
        yield (
            "Features",
            "in points of accuracy: " + ", ".join(f"{name} {100 * gain[0]:+.1f}" for name, gain in gains.items()),
        )
    unselected = ", and when it selects no class" if metadata["multi_label"] else ""
    yield (
        "Threshold",
        f"{calibration['abstain_below']:.3f}{goal_of(calibration)}: it abstains at a lower confidence{unselected}",
    )


def goal_of(calibration: Values) -> str:
    """Returns the words that follow a threshold, if it was set for a goal."""
    return "".join(f" for {value:.1%} {name.removeprefix('target_')}" for name, value in calibration["goal"].items())


def _bhsg_table(answer: Values, metadata: Values) -> list[tuple[str, str, int]]:
    start = " ".join(f"{value:+.3f}" for value in answer["embedding"][:4])
    return [("known words", str(answer["known_words"]), 0), ("embedding", f"{start} …", 29)]


def _bhsg_csv(answer: Values, metadata: Values) -> dict[str, Any]:
    fields = {f"embedding_{n}": value for n, value in enumerate(answer["embedding"])}
    return {**fields, "known_words": answer["known_words"]}


def _btm_table(answer: Values, metadata: Values) -> list[tuple[str, str, int]]:
    topic = int(answer["topics"].argmax())
    share = f"{answer['topics'][topic]:.3f}"
    return [("topic", str(topic), 0), ("share", share, 0), ("words", _topic_words(metadata, topic, 4), 36)]


def _btm_csv(answer: Values, metadata: Values) -> dict[str, Any]:
    shares, topic = {f"topic_{n}": value for n, value in enumerate(answer["topics"])}, int(answer["topics"].argmax())
    # Programs find the shares by their places or by "topic_", and an input column called "topic" must keep its name.
    leading = {"leading_topic": topic, "leading_words": _topic_words(metadata, topic, 10)}
    return {**shares, "truncated": answer["truncated"], **leading}


def _btm_summary(metrics: Values, metadata: Values) -> Lines:
    for topic, share in sorted(enumerate(metadata["shares"]), key=lambda item: -item[1]):
        yield f"Topic {topic}", f"{share:5.1%}  {_topic_words(metadata, topic, 10)}"
    yield from _plain_summary(metrics, metadata)


def _topic_words(metadata: Values, topic: int, count: int) -> str:
    """Returns a topic's first words; none for a server, which does not offer the model's metadata."""
    return " ".join(metadata["top_words"][topic][:count]) if "top_words" in metadata else ""


PRINTING = {
    "classifier": Printing(_classifier_table, _classifier_csv, _classifier_summary),
    "bhsg": Printing(_bhsg_table, _bhsg_csv, _plain_summary, "search"),
    "btm": Printing(_btm_table, _btm_csv, _btm_summary),
}
