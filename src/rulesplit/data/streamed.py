"""A user's LightningDataModule, streamed. docs/data.md gives the contract."""

import hashlib
import itertools
from collections.abc import Iterable, Iterator, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from lightning_fabric.plugins.environments.lightning import LightningEnvironment
from numpy.typing import NDArray
from pytorch_lightning.utilities.model_helpers import is_overridden
from pytorch_lightning.utilities.seed import isolate_rng

from rulesplit.data.batches import Repeatable
from rulesplit.data.loaders import Loaded, Loader
from rulesplit.data.rows import Part, RowsDataModule, Trained, classes_in, positions
from rulesplit.errors import RuleSplitError
from rulesplit.seeds import derive_seed

MOST_ROWS, MOST_VALUES = 2_000_000, 250_000_000  # read from a loader outside training
SAMPLE_VALUES, SAMPLE_ROWS = 2**22, (32, 20_000)  # kept of those


class StreamedDataModule(RowsDataModule):
    """Training and scoring iterate the loaders. The arrays of the base class hold only samples.

    Those serve for scaling, for comparing restarts, and for the test curves during training.
    """

    def __init__(
        self,
        module: pl.LightningDataModule,
        seed: int,
        device: str = "cpu",
        trained: Trained | None = None,
    ) -> None:
        self.module, self._device = module, torch.device(device)
        self._idle = module.trainer = _idle_trainer(device)
        self._splits = {s: s for s in ("train", "val", "test") if _has_loader(module, s)}
        if hasattr(module, "unlabelled_dataloader"):
            self._splits["unlabelled"] = "unlabelled"
        if trained:  # one labelled loader will do for scoring
            scored = next((s for s in ("test", "val", "train") if s in self._splits), None)
            self._splits = dict.fromkeys(("train", "test"), scored) if scored else {}
            self.scored = f"of {scored}_dataloader"
        if "train" not in self._splits:
            raise RuleSplitError(f"{type(module).__name__} needs a train_dataloader method")
        module.prepare_data()
        stages = ("test" if split == "test" else "fit" for split in self._splits.values())
        self._stages = list(dict.fromkeys(stages))
        for stage in self._stages:
            module.setup(stage)

        surveys = {split: _survey(self._loader(split), seed) for split in self._splits}
        train, more = surveys["train"], dict[str, Any]()
        if "unlabelled" in surveys:
            more["unlabelled"] = surveys["unlabelled"].x
            self.pool_places = surveys["unlabelled"].places
        if "val" in surveys:
            more |= {"val_x": surveys["val"].x, "val_y": surveys["val"].labels[0]}
        if "test" in surveys:
            test = surveys["test"].x, *surveys["test"].labels
            more |= zip(("test_x", "test_y", "test_groups"), test, strict=False)
            more["rules"] = getattr(module, "rules", None)
        y = np.c_[train.labels[0]][:, 0] if trained else train.labels[0]
        self._classes = trained.classes if trained else _classes(module, train)
        super().__init__(train.x, y, train.batch_size, seed, classes=self._classes, **more)
        self.n_labelled, self._surveys = train.rows, surveys

    @property
    def steps_per_epoch(self) -> int:
        if (steps := self._surveys["train"].steps) is None:
            raise RuleSplitError("train_dataloader has no length, so set model.steps, not epochs")
        return steps

    @property
    def n_unlabelled(self) -> int:
        return self._surveys["unlabelled"].rows if "unlabelled" in self._surveys else 0

    def checksums(self) -> dict[str, str]:
        return {f"{split} rows": survey.checksum for split, survey in self._surveys.items()}

    def parts(self, split: str) -> Iterator[Part]:
        """All of the validation and test rows, and of the others as many as a survey reads."""
        if split not in self._splits:
            return
        batches = self._loader(split).epoch()
        for batch in batches if split in ("val", "test") else _limited(batches):
            self._require_shape(batch, split)
            if split == "unlabelled":
                yield Part(batch.x)
                continue
            y = self._positions(batch, split, len(self.rules) if split == "test" else 1)
            groups = batch.labels[1].astype(str) if len(batch.labels) > 1 else None
            yield Part(batch.x, y if split == "test" else y[:, 0], groups)

    def train_dataloader(self) -> Iterable[Any]:
        return Repeatable(self._training_batches)

    def state_dict(self) -> dict[str, Any]:
        return self.module.state_dict()

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.module.load_state_dict(state_dict)

    def on_exception(self, exception: BaseException) -> None:
        self.module.on_exception(exception)

    def close(self) -> None:
        for stage in self._stages:
            self.module.teardown(stage)

    def _loader(self, split: str) -> Loader:
        self.module.trainer = getattr(self, "trainer", None) or self._idle
        return Loader(self.module, self._splits[split], self._device)

    def _training_batches(self) -> Iterator[tuple[Any, ...]]:
        """Endless (x, y, places), followed by probes and their places if the method wants them."""
        assert self.trainer is not None
        if start := self.trainer.global_step:  # or each resume would begin with the same batches
            torch.manual_seed(derive_seed(self.seed, "resumed", start))
        wanted = self.unlabelled is not None and self.trainer.lightning_module.n_probes
        pool = self._endless("unlabelled", start)
        for batch in self._endless("train", start):
            y = torch.from_numpy(self._positions(batch, "train", 1)[:, 0])
            tensors = [batch.x, y, batch.places]
            if wanted:
                probes = next(pool)
                tensors += probes.x, probes.places
            yield tuple(each.to(self._device) for each in tensors)

    def _endless(self, split: str, start: int) -> Iterator[Loaded]:
        loader, steps = self._loader(split), self._surveys[split].steps
        for epoch in itertools.count(-(-start // steps) if steps else start):
            for batch in loader.epoch(epoch):
                self._require_shape(batch, split)
                yield batch

    def _require_shape(self, batch: Loaded, split: str) -> None:
        if (shape := tuple(batch.x.shape[1:])) != self.shape:
            raise RuleSplitError(
                f"{split}_dataloader gave a row of shape {shape}, but training has {self.shape}"
            )

    def _positions(self, batch: Loaded, split: str, columns: int) -> NDArray[Any]:
        name, labels = f"{split}_dataloader", batch.labels[0].reshape(len(batch.x), -1)
        if labels.shape[1] != columns:
            raise RuleSplitError(f"{name} gave {labels.shape[1]} labels a row, not {columns}")
        try:
            return positions(name, labels, self._classes)
        except RuleSplitError as error:
            advice = "; if one has, list all in the module's `classes`" if self._classes else ""
            raise RuleSplitError(f"{error}{advice}") from None


@dataclass(frozen=True)
class _Survey:
    """A uniform sample of the rows that a loader gave, and what else that pass showed."""

    x: NDArray[Any]
    labels: list[NDArray[Any]]
    places: NDArray[Any]
    every_label: NDArray[Any]
    batch_size: int
    rows: int
    steps: int | None  # in an epoch
    checksum: str


def _survey(loader: Loader, seed: int) -> _Survey:
    """Read one epoch, or up to the limits, keeping the rows that drew the lowest random keys."""
    rng, digest = np.random.default_rng(derive_seed(seed, "survey")), hashlib.sha256()
    kept: list[list[NDArray[Any]]] = []
    sizes, every_label, waiting = [], [], 0
    repeats = _repeats(loader)
    for batch in _limited(batches := loader.epoch()):
        # The copies let go of a worker's tensor, which holds a file open.
        arrays = [np.array(a) for a in (batch.x.numpy(force=True), *batch.labels)]
        if kept and any(a.shape[1:] != b.shape[1:] for a, b in zip(arrays, kept[0], strict=False)):
            raise RuleSplitError(f"the batches of {loader.name} differ in shape")
        for array in arrays if repeats else ():
            digest.update(array.tobytes())
        kept.append([*arrays, batch.places.numpy(), rng.random(len(batch.x))])
        sizes.append(len(batch.x))
        every_label += arrays[1:2]
        most = int(np.clip(SAMPLE_VALUES // batch.x[:1].numel(), *SAMPLE_ROWS))
        if (waiting := waiting + len(batch.x)) > most:
            kept, waiting = [_lowest(kept, most)], 0
    x, *labels, places, _ = _lowest(kept, most)
    steps = len(sizes) if next(batches, None) is None else _length(loader)
    rows = loader.rows or sum(sizes)
    digest.update(repr((rows, x.shape[1:])).encode())
    every = np.concatenate(every_label or [np.empty(0)])
    return _Survey(x, labels, places, every, sizes[0], rows, steps, digest.hexdigest())


def _lowest(batches: list[list[NDArray[Any]]], count: int) -> list[NDArray[Any]]:
    arrays = [np.concatenate(parts) for parts in zip(*batches, strict=True)]
    chosen = np.sort(np.argsort(arrays[-1])[:count])
    return [array[chosen] for array in arrays]


def _repeats(loader: Loader) -> bool:
    """Whether the seed decides the first batch. If not, a checksum could never match again."""

    def first() -> torch.Tensor:
        with isolate_rng(include_cuda=loader.device.type == "cuda"):
            return next(Loader(loader.module, loader.split, loader.device).epoch()).x

    return torch.equal(first(), first())


def _length(loader: Loader) -> int | None:
    try:
        return len(loader.loader) if isinstance(loader.loader, Sized) else None
    except TypeError:  # a DataLoader of an iterable data set
        return None


def _limited(batches: Iterator[Loaded]) -> Iterator[Loaded]:
    rows = values = 0
    for batch in batches:
        yield batch
        rows, values = rows + len(batch.x), values + batch.x.numel()
        if rows >= MOST_ROWS or values >= MOST_VALUES:
            return


def _classes(module: pl.LightningDataModule, train: _Survey) -> list[Any]:
    """Those that the module lists, if its labels are among them, or else those that were seen."""
    listed, seen = np.ravel(getattr(module, "classes", ())).tolist(), np.unique(train.every_label)
    for classes in (listed, list(range(len(listed)))):  # ImageFolder's are names for 0, 1, ...
        if len(classes) > 1 and {*seen.tolist()} <= {*classes}:
            return list(classes)
    return classes_in(train.every_label, getattr(module, "numeric", False))


def _has_loader(module: pl.LightningDataModule, split: str) -> bool:
    return is_overridden(name := f"{split}_dataloader", module) or name in vars(module)


def _idle_trainer(device: str) -> pl.Trainer:
    """What the module's hooks find as `self.trainer` outside training."""
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = pl.Trainer(accelerator=device, devices=1, plugins=[LightningEnvironment()], **quiet)  # type: ignore[arg-type]
    trainer.testing = True
    return trainer
