import numpy as np
import pytest

from tfmodels.text.features import Features


def fit(cells, families=None):
    return Features.fit({"x": list(map(str, cells))}, np.arange(len(cells)) if families is None else families, 2)


def matrix(features, cells):
    return features.matrix([{"x": str(cell)} for cell in cells]).toarray()


def test_a_category_needs_two_different_rows():
    features = fit(["Acme  Ltd", "ACME Ltd ", "Solo", "Twin", "Twin", "3.0", "3"], np.array([0, 1, 2, 3, 3, 4, 5]))
    assert sorted(features.each[0].categories) == ["3", "acme ltd"]
    assert matrix(features, ["acme ltd", "Solo", "Twin", ""])[:, features.spans["x", "categories"]].sum(
        axis=1
    ).tolist() == [1, 0, 0, 0]


def test_an_unseen_name_counts_by_the_words_that_it_shares():
    features = fit(["Acme Bank", "Bank of Dale, Inc.", "Debt Inc", "Debt Co", "Solo 88213", "Other 88213"])
    assert sorted(features.each[0].words) == ["bank", "debt", "inc"]
    shares = matrix(features, ["New BANK", "debt-bank", "Solo"])[:, features.spans["x", "words"]]
    assert shares[:, features.each[0].words.index("bank")].tolist() == [1, 0.5, 0]
    assert fit(["NY", "NY", "TX", "TX"]).each[0].words == []


def test_a_number_is_shared_between_its_two_knots():
    numbers = np.random.default_rng(0).lognormal(3, 1, 300).round(4)
    features, new = fit(numbers), np.array([-5, 0.1, 17.25, 44.5, 1e6])
    knots, shares = features.each[0].knots, matrix(features, new)[:, features.spans["x", "knots"]]
    assert not set(knots) & set(numbers)
    np.testing.assert_allclose(shares, np.stack([np.interp(new, knots, row) for row in np.eye(16)], 1), atol=1e-5)


@pytest.mark.parametrize(
    ("mark", "same"),
    [(".", ["1,250.5", "$1250.50", "1 250,5", "1'250.5", "1.2505e+03"]), (",", ["1.250,5", "1250,50 €", "1250.5"])],
)
def test_numbers_are_read_as_people_write_them(mark, same):
    features = fit([f"{whole}{mark}25" for whole in range(0, 3000, 10)])
    shares = matrix(features, same)[:, features.spans["x", "knots"]]
    np.testing.assert_allclose(shares @ features.each[0].knots, 1250.5, rtol=1e-5)
