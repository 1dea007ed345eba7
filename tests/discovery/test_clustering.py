import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist

from tfmodels.discovery.clustering import branches, silhouette, ward
from tfmodels.discovery.inbox import unit
from tfmodels.discovery.layout import lay_out
from tfmodels.discovery.novelty import lack_a_class

POINTS = unit(np.random.default_rng(0).normal(size=(60, 5)))


def test_branches_are_scipys_and_as_many_as_asked_where_merges_tie():
    expected = hierarchy.fcluster(hierarchy.ward(POINTS), 7, "maxclust")
    assert len(set(zip(branches(ward(POINTS), 7), expected, strict=True))) == 7
    assert len(set(branches(ward(np.eye(9)), 4))) == 4


def test_the_silhouette_is_the_plain_one_with_root_mean_squares():
    clusters, squares, scores = np.arange(60) % 3, cdist(POINTS, POINTS) ** 2, []
    for point, own in enumerate(clusters):
        inside = np.sqrt(squares[point, clusters == own].sum() / 19)
        outside = min(np.sqrt(squares[point, clusters == other].mean()) for other in {0, 1, 2} - {own})
        scores.append((outside - inside) / max(inside, outside))
    assert silhouette(POINTS, clusters) == pytest.approx(np.mean(scores), abs=1e-5)


def test_no_circles_of_the_map_overlap_and_each_lies_in_its_broader_one():
    broader = np.arange(60) % 6
    inner, outer = lay_out(POINTS, np.arange(1, 61) ** 2, broader)
    for centres, radii in (inner, outer):
        assert (cdist(centres, centres) + 99 * np.eye(len(radii)) > 0.98 * (radii[:, None] + radii)).all()
    assert (np.linalg.norm(inner.centres - outer.centres[broader], axis=1) + inner.radii < outer.radii[broader]).all()


def test_a_class_that_is_only_hard_or_only_split_is_not_missing():
    hard, split, other, missing = [0.125, 0.125, 0.75], [0.98, 0.01, 0.01], [0.01, 0.98, 0.01], [0.2, 0.7, 0.1]
    answers = [np.array([each]) for each in (hard, split, split, other, missing)]
    assert lack_a_class(answers, np.array([40, 20, 20, 40, 40]), np.full(3, 1 / 3)).tolist() == [False] * 4 + [True]
