import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from hypothesis import settings

from rulesplit import RuleSplitClassifier
from rulesplit.cli import main
from rulesplit.data.sprite_files import load_sprites
from rulesplit.experiments.build import build_task

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _one_thread():
    torch.set_num_threads(1)


@pytest.fixture(autouse=True, scope="session")
def sprite_cache(tmp_path_factory):
    """Keeps the tests out of the user's own cache."""
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RULESPLIT_CACHE", str(folder))
        yield folder
    (folder / "dsprites.bits").unlink(missing_ok=True)  # pytest would keep 377 MB


@pytest.fixture(scope="session")
def sprites(sprite_cache):
    return load_sprites(cache=str(sprite_cache))


@pytest.fixture(scope="session")
def example():
    """The folder of the README's tables."""
    return Path(__file__).parents[1] / "docs/example"


@pytest.fixture(scope="session")
def loans(example):
    table = pd.read_csv(example / "loans.csv")
    return table.drop(columns="outcome"), table["outcome"]


@pytest.fixture(scope="session")
def loans_model(loans):
    """Its first rule is the branch, and its second is on income and debt."""
    return RuleSplitClassifier(random_state=0).fit(*loans)


@pytest.fixture
def metrics():
    """Read a run folder's results."""
    return lambda folder: json.loads(Path(folder, "metrics.json").read_text())


@pytest.fixture
def configured(cli):
    """Build the experiment that some overrides describe, untrained."""

    def build(*overrides):
        _, out, _ = cli("train", *overrides, "--cfg", "job", "--resolve")
        return build_task(yaml.safe_load(out))

    return build


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Run the command in this process, from an empty folder: (status, stdout, stderr)."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["rulesplit", *map(str, arguments)])
        status, message = 0, ""
        try:
            main()
        except SystemExit as stop:
            status, message = (1, stop.code) if isinstance(stop.code, str) else (stop.code, "")
        out, err = capsys.readouterr()
        return status, out, err + message

    return run


@pytest.fixture(scope="session")
def features():
    """Rows of 150 features in which two rules each have a direction, as an encoder's might."""

    def draw(mix, hold=1.0, rules=2, classes=2):
        rng = np.random.default_rng(100)
        means = rng.normal(size=(rules, classes, 150)) * 0.27

        def rows(count, apart):
            labels = np.repeat(rng.integers(classes, size=(count, 1)), rules, axis=1)
            free = rng.random(count) < apart / (1 - 1 / classes)
            labels[free] = rng.integers(classes, size=(free.sum(), rules))
            signal = sum(means[rule, labels[:, rule]] for rule in range(rules))
            return signal + rng.normal(size=(count, 150)), labels

        x, labels = rows(600, 1 - hold)
        return x, labels[:, 0], rows(600, mix)[0], *rows(1000, 1 - 1 / classes)

    return draw


@pytest.fixture(scope="session")
def tiny_models(tmp_path_factory):
    """Folders of untrained models: one of timm's, and Hugging Face's for images and for texts."""
    import timm
    import transformers as hf

    root = tmp_path_factory.mktemp("models")
    torch.manual_seed(0)
    model = timm.create_model("test_resnet")
    (root / "timm").mkdir()
    timm.models._hub.save_for_hf(model, root / "timm", safe_serialization=True)
    size = {
        "hidden_size": 40,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "intermediate_size": 8,
    }
    hf.ViTModel(hf.ViTConfig(image_size=32, **size)).save_pretrained(root / "vit")
    hf.ViTImageProcessor().save_pretrained(root / "vit")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad", "food", "phone"]
    hf.BertModel(hf.BertConfig(vocab_size=len(words), **size)).save_pretrained(root / "bert")
    hf.BertTokenizer({word: i for i, word in enumerate(words)}).save_pretrained(root / "bert")
    return root
