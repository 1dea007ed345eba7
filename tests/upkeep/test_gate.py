"""No command makes the live model worse, or breaks its callers, without stopping to say so."""

import csv
import json
import random
import shutil
from pathlib import Path

import pytest

from tfmodels import TopicClassifier, load
from tfmodels.__main__ import main
from tfmodels.errors import HeldError, TfmodelsWarning
from tfmodels.exports.loading import ServedModel, read_metadata, resolve_version

pytestmark = pytest.mark.usefixtures("quick_exports")


def write(path, rows, header=("text", "label")):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def names(folder):
    return sorted(path.name for path in Path(folder).iterdir() if not path.name.startswith("."))


def calibration(version):
    return read_metadata(version)["calibration"]


@pytest.fixture(scope="module")
def rows(sample):
    """Rows to train on, and later traffic."""
    every = list(zip(*sample, strict=True))
    return [row for place, row in enumerate(every) if place % 4], every[::4]


@pytest.fixture(scope="module")
def small(tiny):
    return [f"--set={name}={value}" for name, value in (tiny | {"test_fraction": 0.2}).items()]


@pytest.fixture(scope="module")
def first(rows, small, tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    data = write(folder / "tickets.csv", rows[0])
    assert main(["train", f"--data={data}", *small, f"--run-dir={folder}/run", f"--export-dir={folder}/model"]) == 0
    return folder / "model"


@pytest.fixture
def desk(first, rows, tfmodels):
    """A folder with one live version in model/, its tickets.csv and some traffic.csv."""
    shutil.copytree(first, "model")
    write("tickets.csv", rows[0])
    write("traffic.csv", rows[1])
    return tfmodels


@pytest.fixture
def retrain(desk, small):
    return lambda *flags, status=0: desk(
        "train", "--data=tickets.csv", "--export-dir=model", *small, *flags, status=status
    )


def test_shuffled_labels_are_held_until_they_are_promoted_and_then_rolled_back(desk, retrain, rows):
    texts, labels = zip(*rows[0], strict=True)
    write("tickets.csv", zip(texts, random.Random(0).sample(labels, len(labels)), strict=True))

    message = retrain(status=1)

    assert "Check the labels" in message
    assert message.rstrip().endswith("promote model/held-1")
    assert (names("model"), resolve_version("model").name) == (["1", "held-1"], "1")
    # A new threshold does not mend it.
    assert "Check the labels" in desk("calibrate", "model/held-1", "--coverage", 0.9, status=1)

    assert "model/2 is live" in desk("promote", "model/held-1")
    assert read_metadata("model") == read_metadata("model/held-1")
    desk("promote", "model/1")
    assert read_metadata("model/3") == read_metadata("model/1")
    listed = {line.split()[0]: line for line in desk("versions", "model").splitlines() if line[0] != " "}
    assert list(listed) == ["version", "1", "held-1", "held-2", "2", "3"]
    assert [name for name, line in listed.items() if " live " in line] == ["3"]
    assert "train on tickets" in listed["1"]
    assert "promote 1" in listed["3"]
    assert listed["3"].split("accuracy")[1] == listed["1"].split("accuracy")[1]


def test_classes_that_swapped_their_names_are_held_though_the_new_model_seems_far_better(desk, retrain, rows):
    classes = sorted({label for _, label in rows[0]})
    write("tickets.csv", [(text, classes[classes.index(label) - 1]) for text, label in rows[0]])

    assert "changed their meaning" in retrain(status=1)
    assert resolve_version("model").name == "1"


def test_a_model_of_too_few_rows_is_held_on_the_rows_that_neither_learned_from(desk, retrain, rows):
    few = [row for label in {label for _, label in rows[0]} for row in [r for r in rows[0] if r[1] == label][:1]]
    write("tickets.csv", few)

    message = retrain("--test=traffic.csv", "--set=label_names=false", status=1)

    assert f"on {len(rows[1])} rows" in message
    assert "Its accuracy is" in message


def test_a_lost_class_and_other_text_columns_are_held_and_each_model_reads_its_own_columns(desk, retrain, rows):
    kept = [(text, "see the other column", label) for text, label in rows[0] if label != "lost_card"]
    write("tickets.csv", kept, ("text", "note", "label"))

    message = retrain("--text-column=note", "--text-column=text", "--run-dir=run", status=1)

    assert "lost the classes 'lost_card'" in message
    assert "Callers send the text of 'text', and it has learned to read 'note' + 'text'" in message
    with open("run/test_predictions.csv") as file:
        tested = [(row["text"].removeprefix("see the other column "), row["label"]) for row in csv.DictReader(file)]
    against = json.loads(Path("run/metrics.json").read_text())["against"]
    own = json.loads(desk("evaluate", "model/1", "--data", write("own.csv", tested), "--format=json"))
    assert against["rows"] == len(tested) - own.get("rows_trained_on", 0)
    assert against["accuracy"]["old"] == pytest.approx(own.get("accuracy_on_new_rows", own["accuracy"]))


def test_a_retrain_inherits_the_goal_and_waits_for_the_traffic_that_the_live_version_had(desk, retrain):
    desk("calibrate", "model", "--data=traffic.csv", "--target-precision", 0.85)

    message = retrain("--seed=1", status=1)

    assert "calibrate model/held-1 --data FILE" in message
    assert calibration("model/held-1")["goal"] == {"target_precision": 0.85}
    desk("calibrate", "model/held-1", "--data=traffic.csv")
    assert resolve_version("model").name == "3"
    assert calibration("model").items() >= {"goal": {"target_precision": 0.85}, "on_traffic": True}.items()


def test_a_threshold_set_by_hand_carries_over_as_its_coverage(desk, retrain):
    desk("calibrate", "model", "--threshold", 0.6)
    coverage = calibration("model")["coverage"]

    assert f"for {coverage:.1%} coverage" in retrain("--seed=1")

    assert coverage < 0.9
    assert calibration("model/3")["goal"] == {"coverage": coverage}
    assert calibration("model/3")["coverage"] == pytest.approx(coverage, abs=0.01)


def test_renamed_queues_cannot_make_calibrate_publish_a_model_that_hardly_answers(desk, rows):
    sure = ServedModel("model").run([text for text, _ in rows[1]])["confidence"].argsort()[::-1]
    spared = set(sure[:8].tolist())
    renamed = [
        (text, label if row in spared or row % 2 else f"new {label}") for row, (text, label) in enumerate(rows[1])
    ]

    message = desk("calibrate", "model", "--data", write("renamed.csv", renamed), "--target-precision", 0.8, status=1)

    assert "where the live version answers" in message
    assert "It answers 0.0%" in desk("calibrate", "model", "--threshold", 1, status=1)
    assert resolve_version("model").name == "1"


def test_calibrating_into_another_folder_keeps_that_folder_s_goal(desk):
    desk("promote", "model/1", "--export-dir=production")
    desk("calibrate", "production", "--coverage", 0.7)
    desk("calibrate", "model", "--coverage", 0.9)

    desk("calibrate", "model", "--data=traffic.csv", "--export-dir=production")

    assert calibration("production")["goal"] == {"coverage": 0.7}


def test_calibrating_an_earlier_version_does_not_bury_a_later_one(desk):
    desk("calibrate", "model", "--coverage", 0.8)

    assert "would bury the later version 2" in desk("calibrate", "model/1", "--coverage", 0.9, status=1)

    assert "would bury" in desk("calibrate", "model/held-1", "--coverage", 0.85, status=1)

    desk("promote", "model/1")  # after the rollback, version 1 is the live model again
    desk("calibrate", "model/1", "--coverage", 0.9)
    assert resolve_version("model").name == "4"


def test_a_number_is_never_used_twice_and_an_empty_folder_hides_nothing(desk):
    desk("calibrate", "model", "--coverage", 0.8)
    shutil.rmtree("model/2")
    assert "model/3" in desk("calibrate", "model", "--coverage", 0.9)

    Path("model/7").mkdir()
    assert resolve_version("model").name == "3"
    assert "model/8 is live" in desk("promote", "model/1")


def test_a_version_that_no_server_could_load_does_not_block_its_replacement(desk):
    desk("promote", "model/1")
    graph = Path("model/2/saved_model.pb")
    graph.write_bytes(graph.read_bytes()[::-1])

    assert "model/3" in desk("calibrate", "model/1", "--coverage", 0.9)


def test_promote_needs_one_whole_version(desk):
    assert "Name one version" in desk("promote", "model", status=2)
    assert "production/1 is live" in desk("promote", "model", "--export-dir=production")
    Path("model/1/saved_model.pb").write_bytes(b"cut")
    assert "damaged" in desk("promote", "model/1", status=2)
    assert "damaged" in desk("versions", "model")


def test_export_in_python_inherits_the_goal_and_raises_where_a_command_would_hold(desk, rows, tiny):
    desk("calibrate", "model", "--coverage", 0.7)
    texts, labels = zip(*rows[0], strict=True)
    shuffled = TopicClassifier(settings=tiny).fit(texts, random.Random(0).sample(labels, len(labels)))

    with pytest.warns(TfmodelsWarning, match="threshold"), pytest.raises(HeldError, match="Check the labels") as held:
        shuffled.export("model")

    assert calibration(held.value.model)["goal"] == {"coverage": 0.7}
    with pytest.raises(HeldError, match="would bury the later version 2"):
        load("model/1").calibrate(coverage=0.9).export("model")
    assert load("model").calibrate(coverage=0.9).export("model").name == "3"


def test_a_retrained_index_may_not_drop_the_rows_that_were_added(tfmodels, rows):
    tickets, later = ([(f"{part}-{row}", text) for row, (text, _) in enumerate(rows[part])] for part in (0, 1))
    flags = ["--model=bhsg", "--id-column=key", "--set=dimensions=16", "--epochs=3", "--export-dir=model"]
    tfmodels("train", "--data", write("tickets.csv", tickets, ("key", "text")), *flags)
    tfmodels("index", "model", "--data", write("later.csv", later, ("key", "text")))

    assert "would bury the later version 2" in tfmodels("index", "model/1", "--data=later.csv", status=1)
    assert f"{len(later)} indexed rows would vanish" in tfmodels("train", "--data=tickets.csv", *flags, status=1)

    assert "model/3" in tfmodels("index", "model/held-2", "--data=later.csv")
    assert read_metadata("model")["index"]["rows"] == len(tickets) + len(later)
