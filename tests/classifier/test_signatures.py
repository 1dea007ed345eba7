"""The default classifier, as a server would run it."""

import dataclasses
import shutil

import numpy as np
import pytest
import tensorflow as tf

from tfmodels.classifier.fitting import fit_classifier
from tfmodels.classifier.signatures import ServedClassifier
from tfmodels.classifier.train import split
from tfmodels.data.loading import load_corpus
from tfmodels.data.source import Source
from tfmodels.exports import session
from tfmodels.exports.loading import ServedModel
from tfmodels.reports.tensorboard import Board
from tfmodels.settings import make_settings
from tfmodels.topics.dataset import prepare
from tfmodels.training.run_folder import RunFolder


@pytest.fixture(scope="module")
def model(sample_run, tmp_path_factory):
    return ServedModel(shutil.copytree(sample_run / "model" / "1", tmp_path_factory.mktemp("elsewhere") / "moved"))


def probabilities(model, *texts):
    return model.run(texts)["probabilities"]


def test_texts_with_few_or_no_words(model):
    outputs = model.run(["", "   ", "qzxv", "refund", "refund qzxv"])
    assert outputs.keys() == {"label", "confidence", "abstain", "probabilities", "labels", "truncated"}
    np.testing.assert_allclose(outputs["probabilities"].sum(axis=1), 1, rtol=1e-5)
    np.testing.assert_array_equal(outputs["confidence"], outputs["probabilities"].max(axis=1))
    assert outputs["abstain"][:2].all()
    assert outputs["label"][3] == "refund"
    assert model.run([""], "explain")["topics"].tolist() == [["", "", ""]]


@pytest.mark.parametrize("neighbour", ["card " * 200, "déjà vu 💳", b"caf\xc3", "a\x00b", ""])
def test_an_answer_depends_on_its_text_alone(model, neighbour):
    together = probabilities(model, neighbour, "hi", neighbour)
    assert np.isfinite(together).all()
    np.testing.assert_allclose(together[1:2], probabilities(model, "hi"), atol=1e-5)


def test_spacing_and_case_do_not_matter(model):
    for same in (["card lost", "card lost\n", "card\r\nlost", "CARD\u00a0lost"], ["ÉCHEC Карта", "e\u0301chec карта"]):
        assert np.ptp(probabilities(model, *same), axis=0).max() < 1e-6


def test_a_huge_text_is_cut_and_flagged(model):
    outputs = model.run(["filler " * 20_000 + "refund", "refund"])
    assert outputs["truncated"].tolist() == [True, False]


def test_words_that_training_never_saw_have_meaning(model, sample_run):
    assert not {"reimbursement", "robbed"} & set((sample_run / "run/records/words.txt").read_text().split())
    assert model.run(["reimbursement", "robbed"])["label"][0] == "refund"
    assert np.abs(np.diff(probabilities(model, "reimbursement", "robbed"), axis=0)).max() > 0.1


def test_it_abstains_out_of_scope_and_answers_in_scope(model):
    outputs = model.run(["how do I bake rye bread", "I lost my card"])
    assert outputs["abstain"].tolist() == [True, False]
    assert outputs["label"][1] == "lost_card"


def test_deleting_the_top_tokens_hurts_more_than_deleting_random_ones(model, sample):
    explained, random = model.run(sample[0][::5], "explain"), np.random.default_rng(0)
    texts = {"none": [], "top": [], "random": []}
    for tokens, weights in zip(explained["tokens"], explained["weights"], strict=True):
        count = (tokens != "").sum()
        assert not weights[count:].any()
        for name, gone in (
            ("none", []),
            ("top", np.argsort(-weights[:count])[:2]),
            ("random", random.permutation(count)[:2]),
        ):
            texts[name].append(" ".join(np.delete(tokens[:count], gone)))
    chosen = np.array(model.metadata["labels"]) == explained["label"][:, None]
    scores = {name: probabilities(model, *each)[chosen].mean() for name, each in texts.items()}
    assert scores["none"] - scores["top"] > 3 * (scores["none"] - scores["random"]) > 0
    assert all(", " in topic for topic in explained["topics"][:, 0])


NEW_MESSAGE = "please update my surname"


@pytest.mark.parametrize(
    "mail",
    [
        f"{NEW_MESSAGE}\n\nOn Monday, Support wrote:\n> We have reset your password.",
        f"{NEW_MESSAGE}\n\n-----Original Message-----\nFrom: Support\nWe have reset your password.",
        f"<div>{NEW_MESSAGE}</div><blockquote>We have reset your password.</blockquote>",
    ],
)
def test_the_new_message_decides_and_not_the_quoted_trail(model, mail):
    np.testing.assert_allclose(probabilities(model, mail), probabilities(model, NEW_MESSAGE), atol=1e-5)
    assert model.run([mail])["label"][0] != "login"


def test_a_typo_leaves_the_answer_as_it_was(model):
    assert model.run(["my card was delcined"])["label"][0] == "card_declined"
    np.testing.assert_allclose(*probabilities(model, "my card was delcined", "my card was declined"), atol=1e-5)


def test_gibberish_and_pleasantries_abstain(model):
    random, letters = np.random.default_rng(0), list("abcdefghijklmnopqrstuvwxyz")
    texts = [" ".join("".join(random.choice(letters, size)) for size in random.integers(2, 9, 4)) for _ in range(2000)]
    assert model.run(texts)["abstain"].mean() > 0.985  # A few hold a real word, or one that is a slip away.
    assert model.run(["thanks very much"])["abstain"].all()


def test_the_shortcut_for_known_words_changes_no_answer(model, sample):
    alone = np.concatenate([probabilities(model, text) for text in sample[0][:40]])
    for neighbour in ("qzxv", "<p>a mail</p>"):
        np.testing.assert_allclose(probabilities(model, neighbour, *sample[0][:40])[1:], alone, atol=1e-5)


def test_a_plain_question_of_known_words_runs_at_most_200_nodes(model):
    """Its latency follows that number. Constants and arguments count, and so do the nodes inside branches."""
    config, trace = tf.compat.v1.ConfigProto.FromString(session._CONFIG), tf.compat.v1.RunMetadata()
    with tf.compat.v1.Session(graph=tf.Graph(), config=config) as running:
        signature = tf.compat.v1.saved_model.load(running, ["serve"], str(model.folder)).signature_def[
            "serving_default"
        ]
        outputs = running.run(
            {name: output.name for name, output in signature.outputs.items()},
            {signature.inputs["text"].name: ["Where is my refund?"]},
            tf.compat.v1.RunOptions(trace_level=tf.compat.v1.RunOptions.SOFTWARE_TRACE),
            trace,
        )
    nodes = [node.timeline_label for device in trace.step_stats.dev_stats for node in device.node_stats]
    assert outputs["label"].tolist() == [b"refund"]
    assert any("UnsortedSegmentMax" in node for node in nodes)
    assert len(nodes) <= 200


def test_the_label_signature_is_part_of_the_default_one(model, sample):
    brief, whole = model.run(sample[0][:9], "label"), model.run(sample[0][:9])
    assert brief.keys() == {"label", "confidence", "abstain", "truncated"}
    assert all(brief[name].tolist() == whole[name].tolist() for name in brief)


@pytest.mark.slow
def test_words_projected_ahead_of_time_answer_as_the_network_does(tmp_path, tiny, sample):
    settings = make_settings({**tiny, "rank": 8})
    corpus, run = split(load_corpus(Source()), settings, test_fraction=0), RunFolder(str(tmp_path))
    board, strategy = Board(str(tmp_path), enabled=False), tf.distribute.get_strategy()
    served = ServedClassifier(fit_classifier(prepare(corpus, settings, run), settings, run, strategy, board))
    texts = tf.constant(sample[0][:40])
    tokens = served._preprocessor.tokenizer(texts)
    batch = served._read(tokens, served.module.lexicon.exact(tokens.words))
    assert batch.texts[0].narrowed.shape[1] == 8
    unprojected = dataclasses.replace(batch, texts=[batch.texts[0]._replace(narrowed=None)])
    expected = tf.nn.softmax(served._logits(unprojected, None))
    np.testing.assert_allclose(tf.nn.softmax(served._logits(batch, None)), expected, atol=0.01)


def test_a_mail_is_routed_by_the_part_that_is_meant_and_explain_shows_it(model):
    header = "From: Ann Lee <ann@example.org>\nSent: 4 March 2025 09:12\nTo: Branch\nSubject: Question"
    notes = [
        "Why is there a monthly fee on my statement?",
        "This came to the wrong inbox",
        "Can you check this charge?",
    ]
    texts = ["refund please", *(f"{note}\n\n{header}\n\nMy wallet was stolen with my card in it." for note in notes)]
    outputs, explained = model.run(texts), model.run(texts, "explain")
    assert outputs["label"][:3].tolist() == ["refund", "fees", "lost_card"]
    assert outputs["abstain"].tolist() == [False, False, False, True]
    assert explained["label"].tolist() == outputs["label"].tolist()
    assert ["wallet" in tokens for tokens in explained["tokens"]] == [False, False, True, False]
    np.testing.assert_allclose(outputs["probabilities"][2:3], probabilities(model, texts[2]), atol=1e-5)
