"""What people call their columns."""

import re
import unicodedata
from collections.abc import Sequence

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
    "categorie categoria etiqueta etiquette klasse classe категория метка 标签 类别",
    "tag tags type queue department team reason genre genres emotion polarity rating y",
)
HEADING = _tiers("", "subject title headline betreff titel titre objet asunto titulo assunto 标题", "summary")
OTHER = _tiers("id key index uuid", "date time timestamp created updated url", "priority status agent author weight")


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


def is_familiar(name: str) -> bool:
    """Returns whether a cell is a well-known column name, as opposed to a short text that ends with one."""
    name = name.strip()
    if (" " in name and not name.istitle()) or re.search(r"[,;|\t]|[?!.]$", name):
        return False
    return any(rank(name, role) is not None for role in (TEXT, LABEL, HEADING, OTHER))
