"""Any LightningDataModule, read once into memory. docs/own.md gives the contract.

Training then draws its own batches, which is what lets a run resume exactly.
"""

from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from numpy.typing import NDArray
from pytorch_lightning.utilities.model_helpers import is_overridden

from rulesplit.data.rows import RowsDataModule
from rulesplit.errors import RuleSplitError

MOST_ROWS, MOST_VALUES = 2_000_000, 250_000_000  # from one loader


def read_datamodule(module: pl.LightningDataModule, seed: int) -> RowsDataModule:
    """The module's rows. The batch size is that of its training loader."""
    if not is_overridden("train_dataloader", module):
        raise RuleSplitError(f"{type(module).__name__} needs a train_dataloader method")
    module.prepare_data()
    module.setup("fit")
    (x, y), batch_size = _read(module, "train_dataloader", "(x, y)", (2,))
    more: dict[str, Any] = {}
    if hasattr(module, "unlabelled_dataloader"):
        more["unlabelled"] = _read(module, "unlabelled_dataloader", "x or (x,)", (1,))[0][0]
    if is_overridden("test_dataloader", module):
        module.setup("test")
        parts = _read(module, "test_dataloader", "(x, y) or (x, y, groups)", (2, 3))[0]
        more |= zip(("test_x", "test_y", "test_groups"), parts, strict=False)
        more["rules"] = getattr(module, "rules", None)
    numeric = getattr(module, "numeric", False)
    return RowsDataModule(x, y, batch_size, seed, numeric=numeric, **more)


def _read(
    module: pl.LightningDataModule, method: str, form: str, lengths: tuple[int, ...]
) -> tuple[list[NDArray[Any]], int]:
    """Each part of the loader's batches, joined; and the size of the first batch."""
    batches, rows, values = [], 0, 0
    for batch in getattr(module, method)() or ():
        parts = batch if isinstance(batch, list | tuple) else [batch]
        if isinstance(batch, dict) or len(parts) not in lengths:
            found = f"{len(parts)} parts" if parts is batch else f"a {type(batch).__name__}"
            raise RuleSplitError(f"a batch of {method} must be {form}, but it is {found}")
        arrays = [p.numpy(force=True) if torch.is_tensor(p) else np.asarray(p) for p in parts]
        if not arrays[0].ndim or any(a.shape[:1] != arrays[0].shape[:1] for a in arrays):
            shapes = ", ".join(str(array.shape) for array in arrays)
            raise RuleSplitError(f"the parts of a batch of {method} differ in rows: {shapes}")
        batches.append([array.copy() for array in arrays])  # a worker's tensor holds a file open
        rows, values = rows + len(arrays[0]), values + arrays[0].size
        if rows > MOST_ROWS or values > MOST_VALUES:
            raise RuleSplitError(
                f"{method} must end within {MOST_ROWS:,} rows and {MOST_VALUES:,} values"
            )
    if not batches:
        raise RuleSplitError(f"{method} gave no batch")
    try:
        return [np.concatenate(part) for part in zip(*batches, strict=True)], len(batches[0][0])
    except ValueError:
        raise RuleSplitError(f"the batches of {method} differ in shape") from None
