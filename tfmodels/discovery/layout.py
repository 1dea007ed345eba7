"""The map: texts as dots in the circles of their topics, which lie in the circles of the broader topics."""

from typing import NamedTuple

import numpy as np

_STEPS = 300
_ASPECT = np.array([1.1, 0.9])  # The page is wider than it is high.


class Circles(NamedTuple):
    """`[circles, 2]` centres and `[circles]` radii."""

    centres: np.ndarray
    radii: np.ndarray


def lay_out(vectors: np.ndarray, rows: np.ndarray, broader: np.ndarray) -> tuple[Circles, Circles]:
    """Returns the circles of the topics, whose areas follow their `rows`, and those of the broader topics."""
    radii = np.sqrt(np.maximum(rows / rows.mean(), 0.15))
    margin, centres = 0.08 * np.sqrt(len(rows)), np.zeros((len(rows), 2))
    members = [broader == number for number in range(broader.max() + 1)]
    outer = np.zeros(len(members))
    for number, flags in enumerate(members):
        centres[flags] = pack(vectors[flags], radii[flags] + 0.04, np.ones(2))
        outer[number] = (np.linalg.norm(centres[flags], axis=1) + radii[flags]).max() + 0.1
    places = pack(np.array([vectors[flags].mean(axis=0) for flags in members]), outer + margin, _ASPECT)
    return Circles(centres + places[broader], radii), Circles(places, outer)


def pack(vectors: np.ndarray, radii: np.ndarray, aspect: np.ndarray) -> np.ndarray:
    """Returns the centres of circles that touch without overlapping, near those whose vectors are like their own."""
    turns = 2.4 * np.arange(len(radii))  # parts circles that would start at one point
    centres = _plane(vectors) + 1e-3 * np.column_stack([np.cos(turns), np.sin(turns)])
    centres *= aspect * np.linalg.norm(radii) / np.abs(centres).max()
    for pull in np.maximum(np.linspace(0.06, -0.02, _STEPS), 0):
        centres *= 1 - pull / aspect**2
        apart = centres[:, None] - centres
        distances = np.linalg.norm(apart, axis=2) + 1e-9
        overlaps = np.maximum(radii[:, None] + radii - distances, 0) * radii**2 / (radii[:, None] ** 2 + radii**2)
        centres += (apart * (overlaps / distances)[..., None]).sum(axis=1)
    return centres - ((centres + radii[:, None]).max(axis=0) + (centres - radii[:, None]).min(axis=0)) / 2


def scatter(vectors: np.ndarray) -> np.ndarray:
    """Returns `[texts, 2]` places that fill the unit circle, with like texts near each other."""
    plane = _plane(vectors)
    angles, distances = np.arctan2(*plane.T), np.linalg.norm(plane, axis=1)
    angles, areas = ((each.argsort(kind="stable").argsort() + 0.5) / len(each) for each in (angles, distances))
    return 0.92 * np.sqrt(areas)[:, None] * np.column_stack([np.cos(2 * np.pi * angles), np.sin(2 * np.pi * angles)])


def _plane(vectors: np.ndarray) -> np.ndarray:
    """Returns the first two principal components."""
    left, lengths, _ = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)
    return np.pad(left * lengths, [(0, 0), (0, 1)])[:, :2].astype(float)
