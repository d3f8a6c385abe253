"""A user's LightningDataModule, validation, and rows in their own shape."""

import os
import signal
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import pytorch_lightning as pl
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset, IterableDataset, TensorDataset

from rulesplit.data import streamed
from rulesplit.data.rows import RowsDataModule
from rulesplit.data.streamed import StreamedDataModule
from rulesplit.errors import RuleSplitError
from rulesplit.training import resume
from rulesplit.training.checkpoint import load_ensemble
from rulesplit.training.fit import Method, fit_ensemble
from rulesplit.training.peers import RandomRestarts
from rulesplit.training.runtime import Runtime

X = torch.rand(40, 2, 3, generator=torch.Generator().manual_seed(0))
Y = (X[:, 0, 0] > 0.5).long()
QUICK = "model.steps=40", "model.attempts=1", "trainer.progress_bar=false", "hydra.run.dir=r"
CALLBACKS = "pytorch_lightning.callbacks"


class Jittered(Dataset):
    def __len__(self):
        return len(X)

    def __getitem__(self, row):
        return X[row] + torch.rand(()) / 1000, ("no", "yes")[Y[row]]


class Stream(IterableDataset):
    def __iter__(self):
        while True:
            yield from zip(X, Y, strict=True)


class Data(pl.LightningDataModule):
    def __init__(self, **loaders):
        super().__init__()
        self.loaders, self.calls = loaders, []

    def train_dataloader(self):
        return self.loaders["train"]


class Whole(Data):
    """Its hooks shift every row, and more in training."""

    def val_dataloader(self):
        return self.loaders["train"]

    def unlabelled_dataloader(self):
        return DataLoader(X + 100, 7)

    def on_before_batch_transfer(self, batch, dataloader_idx):
        return dict(zip("xy", batch, strict=True))

    def on_after_batch_transfer(self, batch, dataloader_idx):
        return batch["x"] + (20 if self.trainer.training else 10), batch["y"]


class Spy(RandomRestarts):
    def __init__(self, **settings):
        super().__init__(**settings)
        self.n_probes, self.seen = 1, []

    def training_step(self, batch, batch_idx):
        if self.training:
            self.seen.append(batch)
        return super().training_step(batch, batch_idx)


def batches(module, steps=10, runtime=None):
    data = StreamedDataModule(module, seed=0)
    method = Method(Spy, steps=steps, attempts=1, width=4)
    return fit_ensemble(method, data, 0, runtime or Runtime("cpu")).ensemble.seen


@pytest.mark.parametrize("workers", [0, 1])
def test_each_epoch_draws_fresh_augmentation_and_rows_keep_their_places(workers):
    seen = batches(Data(train=DataLoader(Jittered(), 8, shuffle=True, num_workers=workers)))
    x, y, rows = (torch.cat(each) for each in list(zip(*seen, strict=True))[:3])
    assert rows.bincount().tolist() == [2] * 40
    assert (x - X[rows]).abs().max() <= 1e-3
    assert len((x - X[rows])[:, 0, 0].unique()) > 70
    assert torch.equal(y, Y[rows])


def test_a_sampler_decides_the_rows_and_is_told_the_epoch():
    class Odd(torch.utils.data.Sampler):
        epoch = 0

        def set_epoch(self, epoch):
            self.epoch = epoch

        def __iter__(self):
            return iter(range(self.epoch, 40, 2)[:16])

    seen = batches(Data(train=DataLoader(TensorDataset(X, Y), 16, sampler=Odd())), steps=3)
    assert [batch.rows[:2].tolist() for batch in seen] == [[0, 2], [1, 3], [2, 4]]


def test_an_endless_iterable_trains_and_only_a_sample_of_it_is_kept(monkeypatch):
    monkeypatch.setattr(streamed, "MOST_ROWS", 400)
    monkeypatch.setattr(streamed, "SAMPLE_ROWS", (1, 50))
    module = Data(train=DataLoader(Stream(), 8))
    data = StreamedDataModule(module, seed=0)
    assert (len(data.x), sum(len(part.x) for part in data.parts("train"))) == (50, 400)
    assert torch.equal(batches(module, steps=60)[-1].x, X[32:])
    with pytest.raises(RuleSplitError, match="has no length"):
        Method(epochs=2).build(data)


def test_the_hooks_reach_labelled_unlabelled_and_validation_rows(tmp_path):
    module = Whole(train=DataLoader(TensorDataset(X, Y), 8))
    first = batches(module, runtime=Runtime("cpu", validations=2, history=tmp_path))[0]
    assert torch.equal(first.x, X[:8] + 20)
    assert torch.equal(first.probes, X[:7] + 100 + 20)
    assert torch.equal(next(StreamedDataModule(module, seed=0).parts("val")).x, X[:8] + 10)
    assert pd.read_csv(tmp_path / "ensemble/metrics.csv")["val/loss"].count() == 2


def test_rows_that_the_seed_decides_have_a_checksum_and_others_only_their_size():
    class Unseeded(Jittered):
        def __getitem__(self, row):
            return X[row] + int.from_bytes(os.urandom(2)), Y[row]

    def checksums(dataset):
        with Runtime().isolated(0):
            return StreamedDataModule(Data(train=DataLoader(dataset, 8)), seed=0).checksums()

    assert checksums(Jittered()) == checksums(Jittered())
    assert checksums(TensorDataset(X, Y)) != checksums(TensorDataset(X + 1, Y))
    assert checksums(Unseeded()) == checksums(Unseeded())


def test_a_members_rows_are_in_their_own_shape_and_unscaled_unless_asked():
    def seen_by(**settings):
        seen, member = [], nn.Sequential(nn.Flatten(), nn.Linear(6, 1))
        member.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
        method = Method(n_members=1, member=lambda: member, **settings)
        method.build(RowsDataModule(X + 50, Y)).predict(X + 50)
        return seen[-1]

    assert torch.equal(seen_by(), X + 50)
    assert (seen_by(rescale=True).shape, seen_by(rescale=True).max()) == (X.shape, 2)
    assert seen_by(shape=[-1]).shape == (40, 6)


MINE = """
import os, pytorch_lightning as pl, torch
from torch.utils.data import DataLoader

class Rows(torch.utils.data.Dataset):
    def __init__(self, fault): self.fault = fault
    def __len__(self): return 0 if self.fault == "empty" else 64
    def __getitem__(self, row):
        x = torch.rand(1, 2, 2, generator=torch.Generator().manual_seed(row))
        if row == 30 and os.path.exists("r/progress/ensemble.ckpt") and os.path.exists("broken"):
            if self.fault == "damaged": raise OSError("cannot identify image file '30.png'")
            return x, 7
        return x, int(x.mean() > 0.5)

class Data(pl.LightningDataModule):
    def __init__(self, fault=None, workers=0):
        super().__init__()
        self.loader = DataLoader(Rows(fault), 8, num_workers=workers)
    def train_dataloader(self): return self.loader
    def val_dataloader(self): return self.loader
    def state_dict(self): return {"kept": 5}
    def load_state_dict(self, state): open("state", "w").write(str(state))
    def teardown(self, stage): open("torn down", "a").write(stage)

def net(): return torch.nn.Sequential(torch.nn.Conv2d(1, 1, 2), torch.nn.Flatten())
"""
MODULE = "train", "experiment=datamodule", "data._target_=streams.Data", *QUICK


@pytest.fixture
def own(cli, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("streams.py").write_text(MINE)


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ("+data.fault=damaged", "failed after 24 rows: OSError: cannot identify image file"),
        ("+data.fault=damaged +data.workers=1", "OSError: cannot identify image file '30.png'"),
        ("+data.fault=label", "train_dataloader has the class 7"),
    ],
)
def test_a_fault_in_mid_epoch_is_a_short_error_and_the_run_goes_on_later(
    cli, own, overrides, cause
):
    command = *MODULE, "trainer.checkpoint_seconds=0", *overrides.split()
    Path("broken").touch()
    status, _, err = cli(*command)
    assert (status, cause in err, len(err.splitlines())) == (1, True, 2), err
    assert torch.load("r/progress/ensemble.ckpt", weights_only=True)["global_step"] > 0
    Path("broken").unlink()
    status, out, err = cli(*command)
    assert (status, "Resuming" in out, Path("state").read_text()) == (0, True, "{'kept': 5}"), err


def test_an_empty_loader_is_refused(cli, own):
    assert cli(*MODULE, "+data.fault=empty")[2].endswith("train_dataloader gave no batch")


def test_callbacks_stop_and_save_by_validation_and_a_checkpoint_takes_images(cli, own, metrics):
    status, _, err = cli(
        *MODULE,
        "model.member={_target_: streams.net}",
        f"+callbacks.stop={{_target_: {CALLBACKS}.EarlyStopping, monitor: val/loss, min_delta: 9}}",
        f"+callbacks.top={{_target_: {CALLBACKS}.ModelCheckpoint, monitor: val/accuracy/member_2}}",
    )
    assert (status, Path("torn down").read_text()) == (0, "fit"), err
    history = pd.read_csv("r/history/ensemble/metrics.csv").dropna(subset="val/loss")
    assert history["step"].tolist() == [3, 7, 11, 15]  # the first, and a patience of three
    import streams

    x, y = map(np.array, zip(*(streams.Rows(None)[row] for row in range(64)), strict=True))
    last = load_ensemble("r/last.ckpt", streams.net)
    p = np.take_along_axis(last.predict_proba(x), y[:, None, None], 2)
    assert history["val/loss"].iloc[-1] == pytest.approx(-np.log(p).mean())
    assert metrics("r")["stopped_at"] == 16
    assert metrics("r")["val_accuracy"]["member_1"] == np.mean(last.predict(x, 0) == y)
    [best] = Path("r/history/ensemble").rglob("*.ckpt")
    right = load_ensemble(best, streams.net).predict(x, 1) == y
    assert right.mean() == history["val/accuracy/member_2"].min()  # the default mode is `min`
    again = "data._target_=streams.Data", "model.member={_target_: streams.net}"
    assert "Scored on 64 rows of val_dataloader" in cli("evaluate", best, *again)[1]
    [normal] = Path("r/history/normal").rglob("*.ckpt")
    assert "another stage's" in cli("evaluate", normal, *again)[2]
    with pytest.raises(RuleSplitError, match=r"rows of shape \(1, 2, 2\)"):
        last.predict(x.reshape(-1, 2, 2, 1))


def test_validation_rows_are_held_out_and_early_stopping_survives_a_resume(cli, monkeypatch):
    x = np.arange(100.0)[:, None]
    data = RowsDataModule(x, x[:, 0] > 50, val_share=0.2)
    assert (len(data.val_x), sorted([*data.x[:, 0], *data.val_x[:, 0]])) == (20, list(range(100)))
    np.savez("d.npz", x=x, y=x[:, 0] > 50)
    stop = f"+callbacks.s={{_target_: {CALLBACKS}.EarlyStopping, monitor: val/loss, min_delta: 9}}"
    command = "train", "experiment=arrays", "data.path=d.npz", *QUICK, stop
    assert "no validation rows" in cli(*command)[2]
    command += "data.val_share=0.2", "trainer.checkpoint_seconds=0"
    misspelt = "callbacks.s.monitor=val_loss", "trainer.checkpoint_seconds=30"
    assert "validation gives val/loss" in cli(*command, *misspelt)[2]  # and the folder stays free
    write = resume.write_checkpoint

    def write_and_terminate(path, kind, content):
        write(path, kind, content)
        if content["global_step"] == 10 and path.stem == "ensemble":
            os.kill(os.getpid(), signal.SIGTERM)

    monkeypatch.setattr(resume, "write_checkpoint", write_and_terminate)
    assert [cli(*command)[0], cli(*command)[0]] == [143, 0]
    assert pd.read_csv("r/history/ensemble/metrics.csv")["step"].max() == 15
