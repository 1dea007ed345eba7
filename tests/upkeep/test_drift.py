import numpy as np
import pytest

from tfmodels.exports.loading import ServedModel
from tfmodels.exports.profile import count_features
from tfmodels.topics.dataset import Preprocessor
from tfmodels.upkeep import drift


def test_samples_of_one_distribution_seldom_differ():
    random = np.random.default_rng(0)
    shares = random.dirichlet(np.ones(20))

    def sample(size):
        return {"topics": {str(name): count for name, count in enumerate(random.multinomial(size, shares))}}

    assert sum(bool(drift.compare(sample(300), sample(size))["findings"]) for size in [20, 100, 1000] * 20) <= 1


def test_one_growing_topic_is_named_though_the_mix_hardly_moves():
    before = {str(topic): 100 for topic in range(20)}
    report = drift.compare({"topics": before}, {"topics": {**before, "7": 260}})
    assert report["measures"]["topics"]["distance"] < 0.1
    assert (report["growing_topics"], report["findings"]) == (["7"], ["Topic mix: '7' went from 5% to 12%."])


@pytest.mark.parametrize(("abstained", "drifted"), [(20, False), (300, True)])
def test_only_a_rise_in_abstention_is_drift(abstained, drifted):
    before, after = ({"abstention": {"abstained": count, "answered": 1000 - count}} for count in (150, abstained))
    assert drift.compare(before, after)["measures"]["abstention"]["drifted"] is drifted


def test_the_export_counts_texts_as_its_profile_did(trained, tickets):
    texts = [text for text, _ in tickets(50, 1, ["login", "garden"])] + ["<p>my invoice</p>", "zzz", "late " * 2000]
    model = ServedModel(trained / "model")
    served = count_features(model.run([*texts, ""], "features"), model.metadata["top_words"])
    preprocessor = Preprocessor.load(str(trained / "run/records"))
    assert served == preprocessor.profile(preprocessor.encode(texts), preprocessor.vocabulary.counts == 0)
