"""What the `pipeline` command prints at the end."""

import os
from collections.abc import Iterator, Mapping
from typing import Any


def describe(summary: Mapping[str, Any]) -> list[str]:
    """Returns lines: the gate's table, the drift report, the paths and, last, the verdict."""
    lines = list(_drift_lines(summary["drift"]))
    lines += [("Anomaly", anomaly) for anomaly in summary["anomalies"]]
    lines.append(("Cached", ", ".join(summary["cached"]) or "nothing"))
    lines.append(("Report", _shown(os.path.join(summary["run_dir"], "report.html"))))
    table = []
    if gate := summary["gate"]:
        table = [*_table(gate), ""]
        rule = f"{gate['measure']} of at least {gate['floor']:.1%}"
        if "blessed" in gate["overall"]:
            lines.append(("Gate", f"{rule}, and at most {100 * gate['tolerance']:.1f} points below the blessed model"))
        else:
            lines.append(("Gate", f"{rule}; there is no blessed model to compare with yet"))
    lines += _verdict_lines(summary)
    return [*table, *(f"{name:<11}{value}" for name, value in lines)]


def _table(gate: Mapping[str, Any]) -> Iterator[str]:
    rows = [
        (gate["measure"], gate["overall"]),
        *((f"  {name}", row) for name, row in gate["class"].items()),
        *((f"  {name} tokens", row) for name, row in gate["length"].items()),
    ]
    models = [name for name in ("candidate", "blessed") if name in gate["overall"]]
    width = max(len(name) for name, _ in rows)
    yield f"{'':<{width}}{'rows':>9}" + "".join(f"{name:>11}" for name in models)
    for name, row in rows:
        yield f"{name:<{width}}{row['rows']:>9,}" + "".join(f"{row[model]:>11.1%}" for model in models)


def _drift_lines(drift: Mapping[str, Any] | None) -> Iterator[tuple[str, str]]:
    if drift is None:
        yield "Data", "there is no earlier run to compare with"
    elif not drift["new_rows"] and not drift["removed_rows"]:
        yield "Data", "the same as in the last run"
    else:
        yield "Data", f"rows since the last run: {drift['new_rows']:,} new, {drift['removed_rows']:,} gone"
        for finding in drift["findings"] or ["none in labels, length, unknown words or topic mix"]:
            yield "Drift", finding


def _verdict_lines(summary: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    if summary["outcome"] == "pushed":
        yield "Pushed", _shown(summary["version"])
    elif summary["outcome"] == "unchanged":
        yield "Unchanged", f"this model is already {_shown(summary['version'])}"
    else:
        yield from (("Refused", reason) for reason in summary["reasons"])
        served = summary["previous_version"]
        yield "", "The model was not pushed." + (f" {_shown(served)} stays the newest version." if served else "")


def _shown(path: str) -> str:
    return os.path.relpath(path) if path.startswith(os.getcwd() + os.sep) else path
