"""What the `pipeline` command prints, and what it keeps TFX from printing."""

import contextlib
import logging
import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from tfmodels.commandline.console import aligned, headed
from tfmodels.commandline.summaries import against_live

_log = logging.getLogger(__name__)


@contextlib.contextmanager
def local_tfx(verbose: bool) -> Iterator[None]:
    """Import TFX and run a pipeline inside this. Unless `verbose`, only the notes of tfmodels itself are printed."""
    _log.info("Loading TFX.")
    os.environ.setdefault("NO_GCE_CHECK", "true")  # or Google's libraries would look for a cloud's metadata server
    if not verbose:
        os.environ["GLOG_minloglevel"] = "3"  # noqa: SIM112
    # TFX and Beam parse sys.argv for flags of their own.
    arguments, sys.argv = sys.argv, sys.argv[:1]
    # With a handler on the root logger, no library adds one that prints.
    handler = logging.StreamHandler() if verbose else logging.NullHandler()
    logging.root.addHandler(handler)
    # The command has read the data once, and has made its notes on that, but has not split it.
    levels = {logging.getLogger("tfmodels.data"): "WARNING", logging.getLogger("tfmodels.data.splits"): "INFO"}
    for logger, level in levels.items():
        logger.setLevel(level)
    try:
        yield
    finally:
        for logger in levels:
            logger.setLevel(logging.NOTSET)
        logging.root.removeHandler(handler)
        sys.argv = arguments


def describe(summary: Mapping[str, Any]) -> str:
    """Returns the table of scores, the drift report, the paths and, last, the outcome."""
    lines = list(_drift_lines(summary["drift"]))
    lines += [("Anomaly", anomaly) for anomaly in summary["anomalies"]]
    lines.append(("Cached", ", ".join(summary["cached"]) or "nothing"))
    lines.append(("Report", _shown(os.path.join(summary["run_dir"], "report.html"))))
    if summary["against"]:
        lines.append(("Change", against_live(summary["against"])))
    lines += _outcome_lines(summary)
    table = [*_table(summary["gate"]), ""] if summary["gate"] else []
    return "\n".join([*table, headed(lines)])


def _table(gate: Mapping[str, Any]) -> list[str]:
    rows = [
        (gate["measure"], gate["overall"]),
        *((f"  {name}", row) for name, row in gate["class"].items()),
        *((f"  {name} tokens", row) for name, row in gate["length"].items()),
    ]
    models = {key: name for key, name in {"candidate": "new", "blessed": "live"}.items() if key in gate["overall"]}
    cells = [[name, f"{row['rows']:7,}", *(f"{row[model]:7.1%}" for model in models)] for name, row in rows]
    return aligned([["", *(name.rjust(7) for name in ("rows", *models.values()))], *cells])


def _drift_lines(drift: Mapping[str, Any] | None) -> Iterator[tuple[str, str]]:
    if drift is None:
        yield "Data", "there is no earlier run to compare with"
    elif not drift["new_rows"] and not drift["removed_rows"]:
        yield "Data", "the same as in the last run"
    else:
        yield "Data", f"rows since the last run: {drift['new_rows']:,} new, {drift['removed_rows']:,} gone"
        for finding in drift["findings"] or ["none in labels, length, unknown words or topic mix"]:
            yield "Drift", finding


def _outcome_lines(summary: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    version, live = summary["version"], summary["previous_version"]
    if summary["outcome"] == "pushed":
        yield "Pushed", _shown(version)
    elif summary["outcome"] == "unchanged":
        since = f", and {_shown(live)} stays live" if live != version else ""
        yield "Unchanged", f"this model was already published as {_shown(version)}{since}"
    elif summary["held"]:
        yield "Held", _shown(summary["held"])
    else:
        yield from (("Refused", reason) for reason in summary["reasons"])


def _shown(path: str) -> str:
    return os.path.relpath(path) if path.startswith(os.getcwd() + os.sep) else path
