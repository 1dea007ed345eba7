"""Which texts are copies of each other: the same but for case, punctuation, a ticket's number or a few words."""

import array
import hashlib
import re
import unicodedata
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from tfmodels.system.progress import with_progress
from tfmodels.system.sequences import batches, on_disk, taken

_UNSPACED = r"\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")
_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]++@[\w-]++\.[\w.-]+")
_CODE = re.compile(r"(?<![a-z\d])[a-z]*+\d[a-z\d]*+")
_LONG_NUMBER = re.compile(r"\d(?:[^\w]{0,2}\d){5,}")
_DIGIT = re.compile(r"\d")
_LEAST_LETTERS = 8

_COMPARED_CHARACTERS = 5000
_LEAST_SHINGLES = 4
_LEAST_JACCARD = 0.65
_BOILERPLATE_SHARE, _BOILERPLATE_TEXTS, _SEARCHED_FOR_BOILERPLATE = 0.05, 20, 10_000
_BYTES_AT_ONCE = 1_000_000
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_BANDS, _HASHES_PER_BAND = 14, 3  # which find a pair at the least similarity 99 times in 100


def normalize(text: str) -> str:
    """Returns the form that duplicates share, whatever their case, spacing or Unicode composition."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def template(text: str) -> str:
    """Returns the normalised text with "0" for each address, number and code.

    Where little else is left, as in "error 404", short codes are what the text says, and they stay.
    """
    plain = normalize(text)
    plain = _ADDRESS.sub("0", plain) if "@" in plain else plain
    if not _DIGIT.search(plain):
        return plain
    plain = _LONG_NUMBER.sub("0", plain)
    masked, codes = _CODE.subn("0", plain)
    return masked if not codes or sum(map(str.isalpha, masked)) >= _LEAST_LETTERS else plain


def bucket(key: str) -> float:
    """Returns a number in [0, 1) that is uniform over keys and the same on every machine."""
    digest = hashlib.blake2b(key.encode("utf-8", "surrogatepass"), digest_size=8).digest()
    return (int.from_bytes(digest, "big") >> 11) / 2**53


class Copies(NamedTuple):
    """For each text, the `bucket` of its `template`, and that of its family: those joined to it by near-duplicates."""

    templates: np.ndarray
    families: np.ndarray


def find_copies(texts: Sequence[str]) -> Copies:
    """Compares texts in linear time, and with about a hundred bytes of memory for each. Their order does not matter."""
    templates = on_disk(map(template, with_progress(texts, "Masking numbers")))
    buckets, firsts, places = np.unique(np.fromiter(map(bucket, templates), float), True, True)
    # A family goes by its first template in this order, which is unrelated to the buckets' own.
    order = np.argsort(buckets * 2**26 % 1, kind="stable")
    families = _join_similar(taken(templates, firsts[order])) if len(order) else order
    leaders = order[np.unique(families, return_index=True)[1][families]]
    return Copies(buckets[places], buckets[leaders][np.argsort(order)][places])


def _join_similar(texts: Sequence[str]) -> np.ndarray:
    """Returns a number for each text, which it shares with those that have its words, or most of its shingles.

    Shingles that many texts have, such as those of a disclaimer, make no two of them alike and are left out.
    """
    sample = texts[:_SEARCHED_FOR_BOILERPLATE]
    found = (_shingles(list(map(_words, batch)))[0] for batch in batches(sample, _BYTES_AT_ONCE))
    seen, holders = np.unique(np.concatenate(list(found)), return_counts=True)
    common = seen[holders > max(_BOILERPLATE_SHARE * len(sample), _BOILERPLATE_TEXTS)]
    wordings, bands, sizes = array.array("d"), list[np.ndarray](), list[np.ndarray]()

    def describe() -> Iterator[bytes]:
        for batch in batches(with_progress(texts, "Finding copies"), _BYTES_AT_ONCE):
            words = list(map(_words, batch))
            wordings.extend(bucket(" ".join(own) or text) for own, text in zip(words, batch, strict=True))
            hashes, lengths = _shingles(words, common)
            bands.append(_bands(hashes, lengths))
            sizes.append(lengths)
            ends, packed = (4 * np.cumsum(lengths)).tolist(), hashes.tobytes()
            yield from (packed[start:end] for start, end in zip([0, *ends], ends, strict=False))

    shingles = on_disk(describe())
    compared = np.flatnonzero(np.concatenate(sizes) >= _LEAST_SHINGLES)
    families = _merged(np.arange(len(texts)), _neighbours(np.array(wordings)))
    for band in with_progress(range(_BANDS), "Comparing copies", "round"):
        pairs = compared[_neighbours(np.concatenate([each[band] for each in bands])[compared])]
        pairs = pairs[:, families[pairs[0]] != families[pairs[1]]]
        both = zip(taken(shingles, pairs[0]), taken(shingles, pairs[1]), strict=True)
        families = _merged(families, pairs[:, _are_similar(map(b"".join, both))])
    return families


def _words(text: str) -> list[str]:
    return WORD.findall(text[:_COMPARED_CHARACTERS])


def _shingles(texts: Sequence[list[str]], common: Sequence[int] | np.ndarray = ()) -> tuple[np.ndarray, np.ndarray]:
    """Returns the distinct hashes of each text's words and pairs but the `common` ones, end to end; and how many."""
    words = np.fromiter(map(zlib.crc32, " ".join(map(" ".join, texts)).encode().split()), np.uint64)
    owners = np.repeat(np.arange(len(texts), dtype=np.uint64), list(map(len, texts)))
    inside = owners[1:] == owners[:-1]
    mixed = np.append(words, (words[:-1] << 32 | words[1:])[inside]) * _MIXER
    keys = np.sort(np.append(owners, owners[1:][inside]) << 32 | (mixed ^ mixed >> 29) * _MIXER >> 32)
    keys = keys[(np.diff(keys, prepend=~keys[:1]) > 0) & ~np.isin(keys.astype(np.uint32), common)]
    return keys.astype(np.uint32), np.bincount((keys >> 32).astype(int), minlength=len(texts))


def _bands(hashes: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Returns `[bands, texts]` numbers, of which similar texts are likely to share one (MinHash; Broder, 1997)."""
    factors = np.random.default_rng(0).integers(2**32, size=(_BANDS * _HASHES_PER_BAND, 1), dtype=np.uint32) | 1
    least, starts = np.zeros((len(factors), len(lengths)), np.uint32), (np.cumsum(lengths) - lengths)[lengths > 0]
    least[:, lengths > 0] = [np.minimum.reduceat(hashes * factor, starts) for factor in factors]
    return (least * factors[::-1]).reshape(_BANDS, _HASHES_PER_BAND, -1).sum(axis=1, dtype=np.uint32)


def _are_similar(pairs: Iterable[bytes]) -> np.ndarray:
    """Returns a flag for each pair of texts, given the shingles of both."""
    flags = [np.zeros(0, bool)]
    for batch in batches(pairs, _BYTES_AT_ONCE):
        sizes = np.array(list(map(len, batch))) // 4
        keys = np.sort(np.repeat(np.arange(len(batch)), sizes) << 32 | np.frombuffer(b"".join(batch), np.uint32))
        shared = np.bincount(keys[1:][keys[1:] == keys[:-1]] >> 32, minlength=len(batch))
        flags.append(shared >= _LEAST_JACCARD * (sizes - shared))
    return np.concatenate(flags)


def _merged(families: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Returns the texts' families, numbered from 0, once those of `[2, pairs]` texts are one."""
    links = sparse.coo_matrix((np.ones(pairs.shape[1], bool), tuple(families[pairs])), (families.max() + 1,) * 2)
    return csgraph.connected_components(links, directed=False)[1][families]


def _neighbours(keys: np.ndarray) -> np.ndarray:
    """Returns `[2, pairs]` positions that chain all equal keys together."""
    order = np.argsort(keys, kind="stable")
    return np.stack([order[:-1], order[1:]])[:, keys[order[:-1]] == keys[order[1:]]]
