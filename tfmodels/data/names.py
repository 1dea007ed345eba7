"""What people call their columns."""

import functools
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from tfmodels.data.copies import normalize
from tfmodels.data.source import FileOptions

Tiers = Sequence[frozenset[str]]


def _tiers(*names: str) -> Tiers:
    return [frozenset(tier.split()) for tier in names]


# Each role's names in three tiers: certain, usual and possible.
TEXT = _tiers(
    "text texts",
    "body message description content sentence utterance review question query tweet document abstract article "
    "narrative transcript sms msg texte texto testo tekst nachricht beschreibung mensaje mensagem descripcion "
    "текст сообщение 文本 内容 本文",
    "comment comments feedback details post input prompt phrase complaint request doc",
)
LABEL = _tiers(
    "label labels",
    "category categories class classes classification intent intents topic topics target sentiment kategorie "
    "annotation categorie categoria etiqueta etiquette klasse classe категория метка 标签 类别",
    "tag tags type queue department team reason genre genres emotion polarity rating y choice",
)
HEADING = _tiers("", "subject title headline betreff titel titre objet asunto titulo assunto 标题", "summary resumen")
OTHER = _tiers(
    "id key index uuid identifier",
    "date time timestamp created updated url upload annotator file filename confidence",
    "priority status agent author weight",
)
# Other columns whose values repeat as labels do: a pattern for the words of their names, and one for their values.
GUESS = r"\b(suggest\w*|predict\w*|pred)\b|^(ai|auto|llm|ml|model) (label|categ|class|intent|topic)", "$^"
STATUS = (
    r"\b(status|state|stage|resolution|estado|statut|stato|zustand)\b",
    r"new|(re)?open(ed)?|to.?do|in.progress|on.hold|(a?waiting|pending|closed).*|done|(re)?solved|accept|reject|ignore",
)
CIRCUMSTANCE = (
    r"\b(priority|urgency|severity|impact|channel|source|via|language|locale|country|weight)\b",
    r"(\d\W*)?(low|normal|medium|high|urgent|critical|e?-?mail|phone|web|chat|portal|self.service|walk.in)",
)
PERSON = (
    r"\b(agent|assignee|author|by|caller|contact|creator|customer|from|owner|reporter|requester|sender|to|user)"
    r"(( \w+)? ?name)?$|^((first|last|full) )?name$",
    r".*\w@\w.*",
)


@functools.lru_cache(4096)
def words(name: str) -> list[str]:
    """Returns a name's words in lower case and without accents: "ticketBody" gives "ticket" and "body"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:200])
    bare = "".join(c for c in unicodedata.normalize("NFKD", spaced) if not unicodedata.combining(c))
    return re.findall(r"[^\W_]+", bare.casefold())


def rank(name: str, role: Tiers) -> int | None:
    """Returns how well a name fits a role, 0 being best, by the whole name or by its last word."""
    parts = words(name)
    for tier, (alone, last) in zip(role, ((0, 2), (1, 2), (3, 4)), strict=True):
        if 0 < len(parts) <= 3 and parts[-1] in tier:
            return alone if len(parts) == 1 else last
    return None


def names_text(cell: str) -> bool:
    """Returns whether the first cell of a single column is its name, such as "Customer message", and not a text."""
    ends_like_a_name = len(cell.split()) == 2 and cell[-1].isalpha() and rank(cell, TEXT) == 2
    return _is_familiar(cell) or ends_like_a_name or (cell.isidentifier() and "_" in cell)


def known(cells: Iterable[Any], options: FileOptions) -> int:
    """Counts the cells that are well-known column names. "text", and a name that `options` expect, count twice."""
    certain = set(map(normalize, ("text", *options.expected_names())))
    short = (cell for cell in cells if isinstance(cell, str) and 0 < len(cell) < 500)
    return sum(2 if normalize(cell) in certain else _is_familiar(cell) for cell in short)


def distinct(header: Sequence[str]) -> list[str]:
    """Returns the names, with its number added to each that came before."""
    seen: dict[str, None] = {}
    for number, name in enumerate(header, 1):
        seen[f"{name} (column {number})" if name in seen else name] = None
    return list(seen)


def _is_familiar(name: str) -> bool:
    """Returns whether a cell is a well-known column name, as opposed to a short text that ends with one."""
    name = name.strip()
    if (" " in name and not name.istitle()) or re.search(r"[,;|\t]|[?!.]$", name):
        return False
    return any(rank(name, role) is not None for role in (TEXT, LABEL, HEADING, OTHER))
