import numpy as np
import pytest

from tfmodels import TopicClassifier, train
from tfmodels.classifier.distillation import vary
from tfmodels.errors import TfmodelsError
from tfmodels.text.documents import Documents
from tfmodels.training import tfrecords

pytestmark = [
    pytest.mark.filterwarnings("ignore::tfmodels.errors.TfmodelsWarning"),
    pytest.mark.usefixtures("quick_exports"),
]


@pytest.fixture
def teacher(sample_run):
    return str(sample_run / "model")


def test_a_student_learns_from_unlabelled_texts_what_its_few_labels_lack(teacher, sample, tiny):
    texts, labels = np.array(sample, object)[:, np.random.default_rng(0).permutation(len(sample[0]))]
    few, unlabeled, new = np.unique(labels[:-100], return_index=True)[1], texts[:-100], slice(-100, None)
    scores = [
        TopicClassifier(topic_level="none", settings={**tiny, **more})
        .fit(texts[few], labels[few], unlabeled=unlabeled)
        .score(texts[new], labels[new])
        for more in ({}, {"teacher": teacher, "variants": 300})
    ]
    assert scores[1] > scores[0] + 0.25


def test_a_teacher_must_have_the_same_labels(teacher, tiny):
    with pytest.raises(TfmodelsError, match="must have the same labels, but only one has"):
        TopicClassifier(settings={**tiny, "teacher": teacher}).fit(["yes", "no"] * 9, ["a", "b"] * 9)


@pytest.mark.parametrize(
    ("flags", "cause"), [(["--folds", "3"], "has seen the rows"), (["--preset", "accurate"], "for a small model")]
)
def test_flags_that_a_teacher_rules_out(teacher, flags, cause, capsys):
    assert train.main(["--teacher", teacher, *flags]) == 2
    assert cause in capsys.readouterr().err


def test_variants_are_new_texts_of_the_same_words_and_length():
    documents, random = Documents(np.arange(20), np.array([0, 10, 20])), np.random.default_rng(0)
    variants = np.array([vary(documents, random) for _ in range(200)])
    assert variants.shape == (200, 10)
    assert set(variants.flat) == set(range(20))
    assert len(np.unique(variants, axis=0)) > 80


def test_an_encoder_teaches_by_itself_where_there_are_unlabelled_texts(sample, tiny):
    texts, labels = np.array(sample, object)[:, np.random.default_rng(0).permutation(len(sample[0]))]
    few, unlabeled, new = slice(24), texts[24:-150], slice(-150, None)
    settings = tiny | {"vectors": "auto", "vector_width": 64, "filters": 16, "epochs": 8}
    scores = [
        TopicClassifier(topic_level="none", settings=settings | {"distill": distill})
        .fit(texts[few], labels[few], unlabeled=unlabeled)
        .score(texts[new], labels[new])
        for distill in (False, True)
    ]
    assert scores[1] > scores[0] + 0.08


@pytest.mark.usefixtures("stop_before_the_network")
def test_a_reused_run_folder_holds_the_answers_of_todays_teacher(tfmodels, quick, sample, write_csv):
    def taught(*settings):
        flags = ["--data", "rows.csv", "--run-dir", "run", *quick, "--set=vectors=auto", "--topic-level", "none"]
        tfmodels("train", *flags, *(f"--set={each}" for each in settings), status=130)
        return tuple(tfrecords.read_shards("run/distillation/fold-1", "train").as_numpy_iterator())

    # Its classes are of unequal size, so that balancing them changes something.
    rows = list(zip(*sample, strict=True))[::4]
    write_csv(
        "rows.csv", [(text, "" if label != "refund" and n % 3 else label) for n, (text, label) in enumerate(rows)]
    )
    first = taught()
    for change in ("class_weight=balanced", "label_names=false", "naive_bayes=false"):
        assert taught(change) != first, change
        assert "Reusing the records and the topic model" in tfmodels.notes
        assert taught() == first, change
