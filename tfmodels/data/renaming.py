"""Giving labels other names: one spelling for each, and those of a --label-map."""

import dataclasses
import logging
from collections import Counter
from collections.abc import Mapping, Sequence

from tfmodels.data.copies import normalize
from tfmodels.data.corpus import Rows
from tfmodels.data.labels import Names
from tfmodels.data.readers.opening import open_table
from tfmodels.data.readers.table import cell_text
from tfmodels.data.source import FileOptions, Headerless, TrainedColumns
from tfmodels.data.wording import counted, listed, unguarded
from tfmodels.errors import TfmodelsError, warn

_log = logging.getLogger(__name__)


def find_label_map(options: FileOptions, classes: Sequence[str]) -> dict[str, str]:
    """Returns each label's new name, or "" for none: from the flag's file, else as in training, else nothing."""
    if options.label_map is not None:
        return _checked(_read(options.label_map), classes, options.label_map)
    trained = options.columns.get("label_map", {}) if isinstance(options, TrainedColumns) else {}
    if old := set(map(normalize, classes)).intersection(map(normalize, trained)):
        _log.info("Renamed %s by the --label-map of training.", counted(len(old), "label"))
    return dict(trained)


def mapped(labels: Sequence[Names], label_map: Mapping[str, str]) -> list[Names]:
    """Returns each row's new labels. One that stays takes the map's spelling if others are merged into it."""
    new = {normalize(name): name for name in label_map.values()} | {normalize(a): b for a, b in label_map.items()}
    return _renamed(labels, {name: new.get(normalize(name), name) for names in set(labels) for name in names})


def merge_spellings(files: Sequence[Sequence[Names]]) -> list[Names]:
    """Returns the labels of all the files' rows, each in its commonest spelling in the first file that has it."""
    chosen: dict[str, str] = {}
    for labels in files:
        counts = Counter(name.strip() for names in labels for name in names)
        for name in sorted(counts, key=lambda name: (-counts[name], name)):
            chosen.setdefault(normalize(name), name)
    return _respelled([names for labels in files for names in labels], chosen)


def match_spellings(rows: Rows, known: Sequence[str]) -> Rows:
    """Returns the rows with labels spelled as in `known`, a model's labels, where only case or spacing differs."""
    return dataclasses.replace(rows, labels=_respelled(rows.labels, {normalize(name): name for name in known}, known))


def _respelled(labels: Sequence[Names], chosen: Mapping[str, str], exact: Sequence[str] = ()) -> list[Names]:
    used = {name for names in set(labels) for name in names}
    spelled = {name: chosen.get(normalize(name), name) for name in used} | {name: name for name in used & set(exact)}
    # A space after each separator pads every label alike, which merges nothing.
    sources = Counter(spelled.values())
    if merged := sorted(old for old, new in spelled.items() if old != new and (sources[new] > 1 or old.strip() != new)):
        pairs = [f"{listed([old])} as {listed([spelled[old]])}" for old in merged[:5]]
        more = f" and {len(merged) - 5:,} more" if len(merged) > 5 else ""
        _log.info("Labels that differ only in case or spacing are one class: read %s%s.", ", ".join(pairs), more)
    return _renamed(labels, spelled)


def _renamed(labels: Sequence[Names], new: Mapping[str, str]) -> list[Names]:
    distinct = {names: tuple(dict.fromkeys(filter(None, map(new.get, names)))) for names in set(labels)}
    return [distinct[names] for names in labels]


def _read(path: str) -> dict[str, str]:
    with open_table(path, Headerless()) as table:
        rows = [[unguarded(cell_text(cell)) for cell in [*cells, ""][:2]] for cells in table.rows if cells]
    if len(table.columns) < 2:
        raise TfmodelsError(f"{table.name} needs two columns for --label-map: a label, and its new name.")
    spellings: dict[str, str] = {}
    entries: dict[str, tuple[str, str]] = {}
    for old, typed in (row for row in rows if row[0]):
        new = spellings.setdefault(normalize(typed), typed)
        if (first := entries.setdefault(normalize(old), (old, new))[1]) != new:
            raise TfmodelsError(f"{table.name} gives the label {old!r} two new names: {listed([first, new])}.")
    return dict(entries.values())


def _checked(label_map: Mapping[str, str], classes: Sequence[str], file: str) -> dict[str, str]:
    """Returns the map without its header, which is a first row that names no label, and reports what it does."""
    used = {normalize(name): name for name in classes}
    header = [old for old in list(label_map)[:1] if normalize(old) not in used]
    entries = {old: new for old, new in label_map.items() if old not in header}
    unmatched = [old for old in entries if normalize(old) not in used]
    if len(unmatched) == len(entries):
        labels = listed(classes) or "it has none"
        raise TfmodelsError(f"The first column of {file} has no label of the data ({labels}). Is --label-column right?")
    if unmatched:
        warn(f"{file}: no row has the {'labels' if unmatched[1:] else 'label'} {listed(unmatched)}.")
    notes = [f"new names for {len(entries) - len(unmatched):,} of {counted(len(used), 'label')}"]
    notes += [f"the header is {listed([old, label_map[old]])}" for old in header]
    if kept := sorted(used[name] for name in used.keys() - set(map(normalize, entries))):
        notes.append(f"not listed, and so unchanged: {listed(kept, 5)}")
    _log.info("Read %s: %s.", file, "; ".join(notes))
    return entries
