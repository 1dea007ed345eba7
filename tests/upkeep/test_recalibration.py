import json
import os
import pickle
import resource
import signal
import subprocess
import sys

import numpy as np
import pytest
from scipy.special import softmax

from tfmodels import TopicClassifier, load
from tfmodels.exports.loading import ServedModel, list_versions

pytestmark = pytest.mark.usefixtures("quick_exports")


@pytest.fixture(scope="module")
def traffic(tickets):
    """Texts and labels, of which a fifth are about no subject of the model's."""

    def make(seed):
        rows = [*tickets(800, seed, vague=0.45), *tickets(200, seed, ["garden"])]
        return [text for text, _ in rows], np.array([label for _, label in rows])

    return make


def test_a_precision_target_holds_on_new_traffic(tfmodels, model, traffic, write_csv):
    printed = tfmodels(
        "calibrate", model, "--data", write_csv("week.csv", zip(*traffic(1), strict=True)), "--target-precision", 0.85
    )
    assert "200 are out of scope" in printed
    assert "with 90% confidence" in printed
    (texts, labels), old, new = traffic(2), ServedModel(model / "1"), ServedModel(model / "2")
    before, after = old.run(texts), new.run(texts)
    assert (after["label"] == labels)[~after["abstain"]].mean() > 0.83 > (before["label"] == labels).mean()
    assert after["abstain"].mean() < 0.8

    # Nothing but the temperature and the threshold has changed, and the metadata tells the truth about both.
    first, second = (each.metadata["calibration"] for each in (old, new))
    assert first["temperature"] != second["temperature"]
    logits = np.log(before["probabilities"]) * first["temperature"]
    np.testing.assert_allclose(after["probabilities"], softmax(logits / second["temperature"], axis=1), atol=1e-4)
    assert after["abstain"][after["confidence"] < second["abstain_below"] - 1e-6].all()
    assert f"answers {1 - new.run(traffic(1)[0])['abstain'].mean():.1%} of them" in printed


def test_a_plain_threshold_needs_neither_data_nor_tensorflows_package(model, traffic):
    program = (
        "import sys; from tfmodels.calibrate import main; sys.exit(main(sys.argv[1:]) or 'tensorflow' in sys.modules)"
    )
    result = subprocess.run(
        [sys.executable, "-c", program, model / "1", "--threshold", "0.7"], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert "0.700 (was" in result.stdout
    texts = traffic(1)[0][:300]
    before, after = (ServedModel(model / number).run(texts) for number in "12")
    np.testing.assert_array_equal(after["confidence"], before["confidence"])
    np.testing.assert_array_equal(after["abstain"], after["confidence"] < 0.7)


def test_unlabelled_texts_set_a_coverage(tfmodels, model, traffic, write_csv):
    texts = traffic(1)[0][:500]
    inbox = write_csv("inbox.csv", [(text,) for text in texts], ["text"])
    assert "can only set a coverage" in tfmodels("calibrate", model, "--data", inbox, status=2)
    tfmodels("calibrate", model, "--data", inbox, "--coverage", 0.6, "--export-dir", "other")
    assert ServedModel("other/1").run(texts)["abstain"].mean() == pytest.approx(0.4, abs=0.005)
    assert list(list_versions(model)) == [1]


def test_out_of_scope_texts_alone_raise_the_threshold(tfmodels, model, tickets, tmp_path):
    texts = [f"{text} invoice parcel" for text, _ in tickets(150, 1, ["garden"])]
    (tmp_path / "other.txt").write_text("\n".join(texts))
    assert "held out when it was last fitted" in tfmodels("calibrate", model, "--out-of-scope", "other.txt")
    before, after = (ServedModel(model / number).run(texts)["abstain"].mean() for number in "12")
    assert after > before


def test_what_cannot_be_done_publishes_nothing(tfmodels, model, trained, released, tickets, write_csv):
    swapped = write_csv("swapped.csv", [(text, "login") for text, _ in tickets(120, 1, ["billing"])])
    refusals = {
        "Nothing to calibrate from": [model],
        "from 0 to 1": [model, "--threshold", "nan"],
        "coverage must be at most 1": [model, "--coverage", 80],
        "No threshold reaches": [model, "--data", swapped, "--target-precision", 0.9],
        "Train it once more": [released, "--threshold", 0.5],
    }
    for message, arguments in refusals.items():
        assert message in tfmodels("calibrate", *arguments, status=2)
    assert len(list_versions(model)) == len(list_versions(released)) == 1
    tfmodels("calibrate", model, "--data", trained / "data.csv")
    assert "that the model trained on" in tfmodels.notes


def test_a_multi_label_estimator_keeps_its_selections_and_its_types(tickets, tiny, tmp_path):
    def rows(seed):
        pairs = zip(tickets(300, seed, vague=0.4), tickets(300, seed + 1, vague=0.4), strict=True)
        texts, labels = zip(*((f"{a} {b}", [len(one), len(other)]) for (a, one), (b, other) in pairs), strict=True)
        return list(texts), list(labels)

    estimator, (texts, labels) = TopicClassifier(settings=tiny).fit(*rows(0)), rows(2)
    selected = estimator.predict(texts)
    copy = pickle.loads(pickle.dumps(estimator.calibrate(texts, labels, coverage=0.5)))
    exported = load(copy.export(tmp_path))
    assert exported.predict(texts) == selected
    assert exported.predict_details(texts)["abstain"].mean() == pytest.approx(0.5, abs=0.01)
    assert json.loads(json.dumps(estimator.calibration_))["after"]["coverage"] == pytest.approx(0.5, abs=0.01)


def test_a_full_disk_is_named_and_leaves_the_folder_as_it_was(tfmodels, model):
    before, limits = sorted(model.rglob("*")), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, ((model / "1/saved_model.pb").stat().st_size // 2, limits[1]))
    try:
        (message,) = tfmodels("calibrate", model, "--threshold", 0.5, status=2).splitlines()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert message.startswith("error: ")
    assert message.endswith("Make room on the disk.")
    assert "[(" not in message
    assert sorted(model.rglob("*")) == before


@pytest.mark.parametrize("step", ["recalibration._judge", "gate.judge"])
def test_a_killed_run_leaves_no_temporary_file_and_the_next_tidies_up(step, tfmodels, model, tmp_path):
    program = (
        "import os, sys; from tfmodels.calibrate import main; from tfmodels.upkeep import gate, recalibration;"
        f"{step} = lambda *_, **__: os.kill(os.getpid(), 9); main(sys.argv[1:])"
    )
    (temporary := tmp_path / "temporary").mkdir()
    command = [sys.executable, "-c", program, model, "--threshold", "0.5"]
    assert subprocess.run(command, env=os.environ | {"TMPDIR": str(temporary)}).returncode == -signal.SIGKILL
    assert list(temporary.iterdir()) == []
    assert list(list_versions(model)) == [1]
    tfmodels("calibrate", model, "--threshold", 0.5)
    assert sorted(path.name for path in model.iterdir()) == [".versions.json", "1", "2"]
