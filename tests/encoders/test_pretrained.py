import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import timm
import torch

from rulesplit.encoders import hub
from rulesplit.encoders.cache import cached_features
from rulesplit.encoders.pretrained import Pretrained
from rulesplit.errors import RuleSplitError

IMAGES = list(np.random.default_rng(0).integers(256, size=(5, 32, 32, 3), dtype=np.uint8))
TEXTS = ["good food", "", "bad phone " * 5000, "good"]


def test_a_timm_folder_gives_that_models_own_features(tiny_models):
    model = timm.create_model(f"local-dir:{tiny_models / 'timm'}", pretrained=True, num_classes=0)
    mean, std = (np.array(model.pretrained_cfg[key]) for key in ("mean", "std"))
    x = torch.tensor((np.array(IMAGES) / 255 - mean) / std).permute(0, 3, 1, 2).float()
    found = Pretrained(str(tiny_models / "timm"), size=[32, 32]).encode(IMAGES)
    assert found == pytest.approx(model.eval()(x).detach().numpy(), abs=1e-4)


@pytest.mark.parametrize(("name", "items"), [("vit", IMAGES), ("bert", TEXTS)])
def test_features_do_not_depend_on_the_batch_and_a_second_run_loads_no_model(
    tiny_models, monkeypatch, name, items
):
    features = Pretrained(str(tiny_models / name)).encode(items)
    singly = Pretrained(str(tiny_models / name), batch_size=1).compute(items)
    assert (features == pytest.approx(singly, abs=1e-4), features.shape[1]) == (True, 40)
    monkeypatch.setattr(Pretrained, "compute", pytest.fail)
    assert np.array_equal(Pretrained(str(tiny_models / name)).encode(items[::-1]), features[::-1])


def test_jobs_share_the_work_and_a_damaged_cache_is_rebuilt(tmp_path):
    keys, asked = list("abcd"), []

    def encode(places):
        asked.extend(places)
        return np.array(places, np.float32)[:, None].repeat(300, 1)

    with ThreadPoolExecutor(4) as jobs:
        results = list(jobs.map(lambda _: cached_features(tmp_path, keys, encode), range(4)))
    assert (asked, {result[3, 0] for result in results}) == ([0, 1, 2, 3], {3})
    [shard] = tmp_path.glob("*.npz")
    content = bytearray(shard.read_bytes())
    content[len(content) // 2] ^= 1
    for damaged in (content, content[:100]):
        shard.write_bytes(damaged)
        assert np.array_equal(cached_features(tmp_path, keys, encode), results[0])
    assert len(asked) == 12


def test_pickled_weights_the_wrong_kind_and_a_changed_model_are_refused(tiny_models, tmp_path):
    with pytest.raises(RuleSplitError, match="cannot encode texts"):
        Pretrained(str(tiny_models / "vit")).encode(TEXTS)
    with pytest.raises(RuleSplitError, match="has changed"):
        Pretrained(str(tiny_models / "vit"), revision="0" * 40).encode(IMAGES)
    shutil.copytree(tiny_models / "timm", tmp_path / "old")
    (tmp_path / "old/model.safetensors").rename(tmp_path / "old/pytorch_model.bin")
    with pytest.raises(RuleSplitError, match="pickled weights are never loaded"):
        Pretrained(str(tmp_path / "old")).encode(IMAGES)


def test_an_unreachable_model_and_a_missing_extra_are_short_errors(monkeypatch, capsys):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(RuleSplitError, match=r"^the encoder nobody/nothing .* downloaded: .*$"):
        hub.find_model("nobody/nothing")
    assert "Downloading nobody/nothing" in capsys.readouterr().err
    monkeypatch.setattr(hub, "find_spec", lambda name: None)
    with pytest.raises(RuleSplitError, match=r'pip install "\.\[encoders\]"'):
        hub.find_model("timm/resnet18.a1_in1k")


def test_a_text_model_without_its_tokenizer_is_refused_and_leaves_no_features(
    tiny_models, tmp_path
):
    bare = shutil.copytree(
        tiny_models / "bert", tmp_path / "bare", ignore=shutil.ignore_patterns("tok*", "vocab*")
    )
    with pytest.raises(RuleSplitError, match="tokenizer's files are missing"):
        Pretrained(str(bare), cache=str(tmp_path)).encode(TEXTS)
    assert not list(tmp_path.rglob("*.npz"))


@pytest.mark.parametrize(
    ("name", "kind", "lacking"),
    [("bert", "texts", "tok*"), ("timm", "images", "config.json"), ("vit", "images", "prep*")],
)
def test_files_that_another_program_did_not_cache_are_fetched(
    tiny_models, tmp_path, monkeypatch, name, kind, lacking
):
    whole, ignore = tiny_models / name, shutil.ignore_patterns(lacking, "vocab*")
    cached = shutil.copytree(whole, tmp_path / "cached", ignore=ignore)

    def snapshot(*_, local_files_only=False, **__):
        return cached if local_files_only else whole

    monkeypatch.setattr("huggingface_hub.snapshot_download", snapshot)
    assert hub.find_model("some/model", kind=kind).folder == whole
    cached, whole = whole, None  # a whole snapshot needs no download
    assert hub.find_model("some/model", kind=kind).folder == cached


def test_an_e5_model_gets_its_prefix_unless_another_is_stored(tiny_models, tmp_path):
    e5, texts = shutil.copytree(tiny_models / "bert", tmp_path / "e5-tiny"), ["good food"]
    plain = Pretrained(str(tiny_models / "bert"))
    assert np.array_equal(Pretrained(str(e5)).encode(texts), plain.encode(["query: good food"]))
    assert np.array_equal(Pretrained(str(e5), prefix="").encode(texts), plain.encode(texts))


def test_images_decoded_ahead_keep_their_order_for_any_batch_size(tiny_models):
    one, *others = (
        Pretrained(str(tiny_models / "timm"), batch_size=size).compute(IMAGES) for size in (1, 2, 5)
    )
    assert len(np.unique(one, axis=0)) == len(IMAGES)
    assert all(each == pytest.approx(one, abs=1e-4) for each in others)
