import pytest
import safetensors.numpy

from tfmodels.errors import TfmodelsError
from tfmodels.settings import DEFAULT_VECTORS
from tfmodels.text import hub

E5 = "intfloat/e5-small-v2"


@pytest.mark.parametrize(
    ("encoder", "name", "card", "prefix"),
    [
        (E5, "encoder", "", ("query", ":")),
        (DEFAULT_VECTORS, "e5-copy", "", ()),
        (DEFAULT_VECTORS, "tuned", 'Begin each text with "query: ".', ("query", ":")),
    ],
)
def test_the_prefix_follows_a_folders_contents_and_not_its_name(encoder, name, card, prefix, tmp_path, monkeypatch):
    (tmp_path / name).mkdir()
    (tmp_path / name / "README.md").write_text(card)
    safetensors.numpy.save_file(hub.read_weights(encoder, "LayerNorm.bias"), tmp_path / name / "model.safetensors")
    assert hub.text_prefix(encoder) == (("query", ":") if encoder == E5 else ())
    monkeypatch.setenv("HOME", str(tmp_path))
    assert hub.text_prefix(f"~/{name}") == prefix


@pytest.mark.parametrize(
    ("read", "encoder", "file"),
    [
        (hub.read_pieces, "FacebookAI/roberta-base", "vocab.txt"),
        (hub.read_weights, "Xenova/all-MiniLM-L6-v2", "model.safetensors"),
    ],
)
def test_a_model_that_lacks_a_file_is_not_blamed_on_the_network(read, encoder, file):
    with pytest.raises(TfmodelsError, match=f"has no {file} for {encoder}") as caught:
        read(encoder)
    assert "network" not in str(caught.value)


def test_the_default_models_are_fetched_at_their_revision(monkeypatch, tmp_path):
    (tmp_path / "vocab.txt").write_text("[UNK]\n")
    revisions = []
    monkeypatch.setattr(hub.huggingface_hub, "try_to_load_from_cache", lambda *_, revision: revisions.append(revision))
    monkeypatch.setattr(
        hub.huggingface_hub,
        "hf_hub_download",
        lambda *_, revision: revisions.append(revision) or tmp_path / "vocab.txt",
    )
    for encoder in (DEFAULT_VECTORS, E5, "someone/else"):
        hub.read_pieces(encoder)
    assert [len(revision or "") for revision in revisions] == [40, 40, 40, 40, 0, 0]
