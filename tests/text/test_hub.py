import pytest
import safetensors.numpy

from tfmodels.errors import TfmodelsError
from tfmodels.settings import DEFAULT_VECTORS, MULTILINGUAL_VECTORS
from tfmodels.text import hub

E5 = "intfloat/e5-small-v2"


@pytest.mark.parametrize(
    ("encoder", "name", "card", "expected"),
    [
        (E5, "encoder", "", True),
        (DEFAULT_VECTORS, "e5-copy", "", False),
        (DEFAULT_VECTORS, "tuned", 'Begin each text with "query: ".', True),
    ],
)
def test_e5_is_known_by_a_folders_contents_and_not_its_name(encoder, name, card, expected, tmp_path, monkeypatch):
    (tmp_path / name).mkdir()
    (tmp_path / name / "README.md").write_text(card)
    safetensors.numpy.save_file(hub.read_weights(encoder, "LayerNorm.bias"), tmp_path / name / "model.safetensors")
    assert hub.is_e5(encoder) == (encoder == E5)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert hub.is_e5(f"~/{name}") == expected


def test_a_model_that_lacks_a_file_is_not_blamed_on_the_network():
    with pytest.raises(TfmodelsError, match=r"has no model.safetensors for Xenova") as caught:
        hub.read_weights("Xenova/all-MiniLM-L6-v2")
    assert "network" not in str(caught.value)


def test_a_vocabulary_may_be_in_tokenizer_json_but_not_of_another_kind(tmp_path):
    (tmp_path / "tokenizer.json").write_text('{"model": {"type": "WordPiece", "vocab": {"a": 1, "[UNK]": 0}}}')
    assert hub.read_vocabulary(str(tmp_path)) == (["[UNK]", "a"], [])
    (tmp_path / "tokenizer.json").write_text('{"model": {"type": "BPE", "vocab": {"a": 1, "<unk>": 0}}}')
    with pytest.raises(TfmodelsError, match="neither a WordPiece vocabulary"):
        hub.read_vocabulary(str(tmp_path))


def test_the_default_models_are_fetched_at_their_revision(monkeypatch, tmp_path):
    (tmp_path / "vocab.txt").write_text("[UNK]\n")
    revisions = []
    monkeypatch.setattr(hub.huggingface_hub, "try_to_load_from_cache", lambda *_, revision: None)
    monkeypatch.setattr(
        hub.huggingface_hub,
        "hf_hub_download",
        lambda *_, revision: revisions.append(revision) or tmp_path / "vocab.txt",
    )
    for encoder in (DEFAULT_VECTORS, MULTILINGUAL_VECTORS, E5, "someone/else"):
        hub.read_vocabulary(encoder)
    assert [len(revision or "") for revision in revisions] == [40, 40, 40, 0]
