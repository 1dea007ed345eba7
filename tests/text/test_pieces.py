from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_text as tf_text
from huggingface_hub import hf_hub_download

from tfmodels.exports.check import check_model
from tfmodels.exports.loading import ServedModel
from tfmodels.exports.writing import Servable, write_model
from tfmodels.settings import MULTILINGUAL_VECTORS
from tfmodels.text.pieces import Unigrams, read_pieces
from tfmodels.text.tokenizer import Tokenizer
from tfmodels.text.vocabulary import index_texts

# Model-written.
TEXTS = [
    "Ich möchte den Vertrag für die Straße kündigen.",
    "Je n'ai pas reçu mon colis, où est-il?",
    "¿Dónde está mi tarjeta (la nueva)?",
    "Не могу войти в личный кабинет!",
    "Η κάρτα μου δεν λειτουργεί.",
    "فقدت بطاقتي، ماذا أفعل؟",
    "मेरा कार्ड खो गया है।",
    "我的银行卡丢了，请帮我冻结账户。",
    "パスワードを忘れてしまいました。",
    "บัตรของฉันหาย",
    "카드를 잃어버렸어요",
]


@pytest.fixture(scope="module")
def pieces():
    return read_pieces(MULTILINGUAL_VECTORS)


@pytest.fixture(scope="module")
def splitter(pieces):
    return pieces.splitter(keep_unknown=True)


def test_texts_fall_into_the_pieces_that_the_models_own_tokenizer_gives(pieces, splitter):
    model = Path(hf_hub_download(MULTILINGUAL_VECTORS, "sentencepiece.bpe.model")).read_bytes()
    expected = tf_text.SentencepieceTokenizer(model, out_type=tf.string).tokenize(TEXTS).to_list()
    tokens = Tokenizer(99)(tf.constant(["", *TEXTS]))
    ids, owners = splitter(tokens.words, tokens.layout)
    found, rows = np.array(pieces.names)[ids], tokens.layout.rows.numpy()[owners]
    for row, (text, own) in enumerate(zip(TEXTS, expected, strict=True), 1):
        ours, theirs = found[rows == row].tolist(), [piece.decode().casefold() for piece in own]
        assert "".join(ours) == "".join(theirs)
        # The model may split a word otherwise when it has a capital, which our tokenizer has folded.
        assert len([piece for piece in ours if piece not in theirs]) <= 2 * sum(map(str.isupper, text))
        assert ours == theirs or text != text.lower()


def test_a_piece_belongs_to_the_token_in_which_it_begins(pieces, splitter):
    tokens = Tokenizer(99)(tf.constant(["kartennummer 𓀀𓀁, ja", "", "我的银行"]))
    ids, owners = splitter(tokens.words, tokens.layout)
    by_token = ["".join(np.array(pieces.names)[ids][owners == token]) for token in range(len(tokens.words))]
    assert by_token == ["▁kartennummer", "▁<unk>", ",", "▁ja", "▁我的", "", "银行", ""]


def test_an_export_can_spell_any_word_in_its_corpuss_scripts_and_no_other(pieces):
    kept = pieces.for_corpus(index_texts(TEXTS[3:4], Tokenizer(99), max_vocabulary=99)[0], 20_000)
    ids, owners = kept.splitter()(tf.constant(["ёжъщ", "iphone", "卡", "спасибо"]))
    assert len(kept.names) == 20_000
    assert ["".join(np.array(kept.names)[ids][owners == word]).lstrip("▁") for word in range(3)] == [
        "ёжъщ",
        "iphone",
        "",
    ]
    assert kept.rows[ids[-1]] == pieces.rows[pieces.names.index("▁спасибо")]


def test_a_chinese_character_gets_the_mean_vector_of_the_pieces_that_it_is_in():
    names, scores = ["<s>", "</s>", "<unk>", "a", "银行", "银", "▁银子"], np.array([0, 0, 0, -5, -6, -8, -10])
    table = np.random.default_rng(0).normal(size=(7, 4)).astype(np.float32)
    found, centred = Unigrams(names, np.arange(7), scores).vectors(table), table - table.mean(axis=0)
    expected = centred / np.linalg.norm(centred, axis=1, keepdims=True)
    expected[5] = (mean := np.exp(scores[4:] / 2) @ expected[4:]) / np.linalg.norm(mean)
    np.testing.assert_allclose(found[3:], expected[3:] * [[2], [3], [5], [7]], atol=1e-5)


def test_an_export_splits_alike_in_the_servers_loader(pieces, tmp_path):
    def count(texts):
        tokens = Tokenizer(99)(texts)
        ids, owners = module.splitter(tokens.words, tokens.layout)
        return {"sums": tf.math.unsorted_segment_sum(ids, tf.gather(tokens.layout.rows, owners), tf.size(texts))}

    module, some = tf.Module(), slice(5000)
    module.splitter = Unigrams(pieces.names[some], pieces.rows[some], pieces.scores[some]).splitter()
    write_model(Servable("classifier", module, {"serving_default": count}, {}, {}), tmp_path)
    check_model(tmp_path)
    assert ServedModel(tmp_path).run(TEXTS)["sums"].tolist() == count(tf.constant(TEXTS))["sums"].numpy().tolist()


def test_whole_words_are_tokens(pieces):
    words = set(pieces.words())
    assert {"vertrag", "卡"} <= words
    assert not {"我的", "ungen"} & words
