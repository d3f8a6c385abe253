"""`train` on images and texts, through small untrained encoders."""

import gzip
import json
import struct
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from rulesplit.data import benchmarks
from rulesplit.experiments.settings import METHODS
from rulesplit.training.checkpoint import load_ensemble
from rulesplit.training.fit import fit_ensemble

QUICK = "model.steps=30", "model.attempts=1", "trainer.progress_bar=false", "hydra.run.dir=r"
SMALL = "data.labelled_rows=40", "data.unlabelled_rows=40", "data.test_rows=20"


@pytest.fixture
def collections(cli):
    """Noise, in the layouts of CIFAR-10's binary version, of MNIST, and of a table of reviews."""
    rng = np.random.default_rng(0)
    Path("c").mkdir()
    records = rng.integers(256, size=(600, 3073), dtype=np.uint8)
    records[:, 0] = np.arange(600) % 10
    Path("c/data_batch_1.bin").write_bytes(records.tobytes())
    images, labels = rng.integers(256, size=(90, 28, 28)), np.arange(90) % 9
    for name, values in {"images-idx3": images, "labels-idx1": labels}.items():
        header = struct.pack(f">I{values.ndim}I", 0x800 + values.ndim, *values.shape)
        Path(f"c/train-{name}-ubyte.gz").write_bytes(
            gzip.compress(header + values.astype("u1").tobytes())
        )
    rows = [
        (f"{m} {s} {'good ' * i}{i}", m, s)
        for m in ("good", "bad")
        for s in ("food", "phone")
        for i in range(40)
    ]
    pd.DataFrame(rows * 2, columns=["text", "sentiment", "site"]).to_csv(
        "c/reviews.csv", index=False
    )
    return "data.cifar=c", "data.mnist=c", "data.fashion=c", "data.sentences=c/reviews.csv"


@pytest.mark.parametrize("name", benchmarks.BENCHMARKS)
def test_a_benchmark_has_its_rates_and_no_source_in_two_splits(collections, name):
    plan = benchmarks.Plan(0.1, 0.75, 40, 40, 20, seed=0)
    splits = benchmarks.BENCHMARKS[name][0](
        plan, lambda key: Path("c", "reviews.csv" * (key == "sentences"))
    )
    assert [np.ptp(each.labels, axis=1).mean() for each in splits.values()] == [0.5, 0.25, 0.1]
    sources = [
        {*each.items}
        if name == "reviews"
        else {i.tobytes() for pair in each.items.pairs for i in pair}
        for each in splits.values()
    ]
    assert len(set().union(*sources)) == sum(map(len, sources))


@pytest.mark.parametrize(
    ("name", "model", "rules"),
    [
        ("dominoes", "timm", ["photo", "top"]),
        ("clothes", "timm", ["object", "scene"]),
        ("reviews", "bert", ["sentiment", "site"]),
    ],
)
def test_a_benchmark_is_scored_and_shows_where_members_disagree(
    cli, metrics, collections, tiny_models, name, model, rules
):
    command = "train", f"experiment={name}", f"encoder.name={tiny_models / model}", "model=divdis"
    status, _, err = cli(*command, *collections, *SMALL, *QUICK)
    assert status == 0, err
    assert list(metrics("r")["worst_group"]) == rules
    assert metrics("r")["encoder"]["name"] == str(tiny_models / model)
    page = Path("r/report.html").read_text("utf-8")
    assert ("Member 1: " if name == "reviews" else "surest of different classes") in page
    assert "Skipped" in cli(*command, *collections, *SMALL, *QUICK)[1]


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ("dominoes data.mix=1.5", "mix must be from 0 to 1"),
        ("dominoes data.cifar=null", "give data.cifar=PATH, or data.download=true"),
        ("dominoes data.unlabelled_rows=900", "photos of a class, but one has 60"),
        ("reviews data.mix=0 data.unlabelled_rows=60", "cannot supply 60 unlabelled rows at mix=0"),
        ("backgrounds +data.top=digits", "unknown setting data.top"),
    ],
)
def test_what_the_data_cannot_supply_is_a_short_error(cli, collections, overrides, cause):
    status, _, err = cli("train", *collections, *SMALL, *QUICK, *f"experiment={overrides}".split())
    assert (status, cause in err, len(err.splitlines())) == (1, True, 2)


def test_waterbirds_metadata_works_as_it_is(cli, metrics, tiny_models):
    rng, rows = np.random.default_rng(0), []
    Path("birds/001.Albatross").mkdir(parents=True)
    for i in range(36):
        name = f"001.Albatross/{i}.jpg"
        Image.fromarray(rng.integers(256, size=(40, 30, 3), dtype=np.uint8)).save(f"birds/{name}")
        rows.append((i + 1, name, i % 2, i // 12, i // 2 % 2, "/o/ocean/1.jpg"))
    columns = ["img_id", "img_filename", "y", "split", "place", "place_filename"]
    pd.DataFrame(rows, columns=columns).to_csv("birds/metadata.csv", index=False)
    command = "train", "experiment=manifest", "data.path=birds/metadata.csv", *QUICK
    status, _, err = cli(*command, f"encoder.name={tiny_models / 'timm'}")
    assert status == 0, err
    result = metrics("r")
    assert (list(result["worst_group"]), result["unlabelled_rows"]) == (["y", "place"], 12)
    assert list(result["group_accuracy"]) == [f"y={y}, place={p}" for y in "01" for p in "01"]
    tuning = f"encoder.name={tiny_models / 'timm'}", "finetune=trunk", "finetune.steps=2"
    status, _, err = cli(*command, *tuning, "hydra.run.dir=tuned")
    assert (status, metrics("tuned")["frozen"]["accuracy"]) == (0, result["accuracy"]), err
    assert pd.read_csv("tuned/history/ensemble/metrics.csv")["val/loss"].count() == 2
    Path("birds/001.Albatross/3.jpg").unlink()
    assert "row 4 of birds/metadata.csv names a missing file" in cli(*command, "hydra.run.dir=s")[2]


TINY = (
    "experiment=dominoes",
    "encoder.size=[32,32]",
    *SMALL,
    "finetune.steps=2",
    "finetune.batch_size=4",
)


@pytest.mark.parametrize("name", METHODS)
def test_every_method_fine_tunes_from_its_heads(collections, tiny_models, configured, name):
    encoder = f"encoder.name={tiny_models / 'timm'}"
    run = configured(*TINY, *collections, *QUICK, encoder, f"model={name}", "finetune=trunk")
    heads = fit_ensemble(run.model, run.data).ensemble
    pixels = run.finetune.pixels(run.data, "cpu")
    method = run.finetune.method(run.model, heads, pixels)
    before = method.build(pixels)
    expected = heads.log_odds(run.data.test_x)
    assert before.log_odds(pixels.test_x) == pytest.approx(expected, abs=1e-3, rel=1e-3)
    trunks = fit_ensemble(method, pixels).ensemble.members.trunks
    assert len(trunks) == (2 if name in ("dbat", "another_explanation") else 1)
    assert not torch.equal(
        *(next(each.parameters()) for each in (trunks[-1], before.members.trunks[0]))
    )


@pytest.mark.parametrize(("model", "layout"), [("timm", "trunk"), ("vit", "copies")])
def test_the_papers_penalty_is_that_of_the_pixels_gradients(
    collections, tiny_models, configured, model, layout
):
    chosen = (
        f"encoder.name={tiny_models / model}",
        "model=orthogonal_gradients",
        f"finetune={layout}",
    )
    run = configured(*TINY, *collections, *QUICK, *chosen)
    pixels = run.finetune.pixels(run.data, "cpu")
    tuned = run.finetune.method(run.model, run.model.build(run.data), pixels).build(pixels)
    x = torch.tensor(pixels.x[:3]).float().view(-1, 3, 32, 32).requires_grad_()
    a, b = (torch.autograd.grad(z.sum(), x, retain_graph=True)[0].flatten(1) for z in tuned(x))
    expected = (a * b).sum(1).square() / (a.square().sum(1) * b.square().sum(1) + 1e-6)
    terms = tuned.training_step(tuned.batch([x.detach(), torch.zeros(3).long(), None], 0), 0)
    assert terms["penalty"].item() == pytest.approx(expected.mean().item(), rel=1e-3, abs=1e-7)
    terms["penalty"].backward()
    assert any(
        each.grad is not None and each.grad.any() for each in tuned.members.trunks.parameters()
    )


def test_a_fine_tuned_run_is_reported_and_evaluated_beside_its_frozen_heads(
    cli, metrics, collections, tiny_models
):
    data = *collections, f"encoder.name={tiny_models / 'timm'}"
    status, out, err = cli("train", *TINY, *data, *QUICK, "finetune=copies", "data.val_share=0.2")
    assert (status, "On frozen features, their heads had" in out) == (0, True), err
    frozen = [word for word in TINY if not word.startswith("finetune")]
    assert cli("train", *frozen, *data, *QUICK, "data.val_share=0.2", "hydra.run.dir=f")[0] == 0
    assert metrics("r")["frozen"]["accuracy"] == metrics("f")["accuracy"]
    assert "train/own_answers" in pd.read_csv("r/history/ensemble/metrics.csv")
    status, _, err = cli("evaluate", "r", *data, "hydra.run.dir=e")
    assert status == 0, err
    assert json.loads(Path("e/evaluation.json").read_text())["accuracy"] == metrics("r")["accuracy"]
    other = f"encoder.name={tiny_models / 'vit'}"
    assert "another encoder's features" in cli("evaluate", "r", *collections, other)[2]
    assert load_ensemble("r/last.ckpt").predict(np.zeros((1, 3, 32, 32))).shape == (1, 2)


def test_fine_tuning_needs_images(cli):
    assert "finetune needs images" in cli("train", "experiment=toy2d_axes", "finetune=trunk")[2]


@pytest.mark.parametrize("splits", [[""], ["train", "val", "test"]])
def test_a_folder_of_images_needs_no_manifest(cli, metrics, tiny_models, splits):
    rng = np.random.default_rng(0)
    classes = [f"{split}/{name}" for split in splits for name in ("0", "1")]
    for folder in (*(f"photos/{each}" for each in [*classes, "unlabelled"]), "new/1"):
        Path(folder).mkdir(parents=True)
        for i in range(12):
            Image.fromarray(rng.integers(256, size=(9, 9, 3), dtype="u1")).save(f"{folder}/{i}.png")
    encoder = f"encoder.name={tiny_models / 'timm'}"
    status, _, err = cli("train", "experiment=manifest", "data.path=photos", encoder, *QUICK)
    assert status == 0, err
    assert metrics("r")["unlabelled_rows"] == (36 if "val" in splits else 12)
    assert cli("evaluate", "r", encoder, "hydra.run.dir=same")[0] == 0
    assert (
        json.loads(Path("same/evaluation.json").read_text())["accuracy"] == metrics("r")["accuracy"]
    )
    status, _, err = cli("evaluate", "r", encoder, "data.path=new", "hydra.run.dir=e")
    assert status == 0, err
    assert {*pd.read_csv("e/predictions.csv")["row"]} == {f"new/1/{i}.png" for i in range(12)}
