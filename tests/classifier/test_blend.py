import numpy as np
import pytest
from scipy import sparse

from tfmodels.classifier.blend import Familiarity, blend_weights
from tfmodels.classifier.target import Target
from tfmodels.text.tokenizer import Tokenizer
from tfmodels.text.vocabulary import index_texts

RANDOM = np.random.default_rng(0)
NETWORK, TERMS = RANDOM.normal(size=(2, 4000, 5))


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("weights", [(2, 0.5), (0, 3)])
def test_many_rows_find_the_true_weights(weights, multi_label):
    logits = weights[0] * NETWORK + weights[1] * TERMS
    single = np.eye(5, dtype=bool)[(logits + RANDOM.gumbel(size=logits.shape)).argmax(axis=1)]
    truth = sparse.csr_array(logits + RANDOM.logistic(size=logits.shape) > 0 if multi_label else single)
    target = Target.of("abcde", multi_label)
    found, _ = blend_weights({"network": NETWORK, "terms": TERMS}, target, truth, np.ones(4000))
    assert list(found.values()) == pytest.approx(weights, abs=0.15)


@pytest.mark.parametrize("rows", [0, 3])
def test_few_rows_leave_the_usual_weights(rows):
    truth = sparse.csr_array(np.eye(5, dtype=bool)[NETWORK[:rows].argmax(axis=1)])
    parts = {"network": NETWORK[:rows], "terms": TERMS[:rows]}
    found, _ = blend_weights(parts, Target("abcde"), truth, np.ones(rows))
    assert list(found.values()) == pytest.approx([0.8, 1.5], abs=0.7)


def test_familiarity_counts_learned_words_whole_and_other_real_words_half():
    vocabulary, documents = index_texts(["the card", "the fee", "wallet zzq"], Tokenizer(9), max_vocabulary=9)
    familiarity = Familiarity.of([documents.head(2)], vocabulary, np.ones(len(vocabulary), bool), {"wallet"})
    shares = familiarity.shares(vocabulary.encode(["card the", "wallet", "zzq xx", "", "the xx"], Tokenizer(9)))
    np.testing.assert_allclose(shares, [1, 0.5, 0, 0, 1 / (1 + (1 + np.log(3)) ** 2)], rtol=1e-5)


def test_function_words_carry_a_text_only_where_they_did_in_training():
    texts = ["how much is the fee ?", "is it in the post ?", "thank you !"]
    vocabulary, documents = index_texts(texts, Tokenizer(9), max_vocabulary=99)
    new = vocabulary.encode(["much ?", "much !", "thank you", "fee"], Tokenizer(9))
    familiarity = Familiarity.of([documents], vocabulary, np.ones(len(vocabulary), bool), ())
    assert familiarity.shares(new).tolist() == [0, 0, 1, 1]
