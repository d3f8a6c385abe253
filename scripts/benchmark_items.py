"""`rulesplit find` with its defaults, on images and texts that are written to disk.

Usage: python scripts/benchmark_items.py [CASES [SEEDS]], with commas. The collections are those of
docs/pretrained.md, named by RULESPLIT_CIFAR and so on. The tables of `PAIRS` lie beside
RULESPLIT_SENTENCES. Each line is one case and seed.
"""

import contextlib
import io
import os
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.linear_model import LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from rulesplit import load_model
from rulesplit.cli import main as command
from rulesplit.data import benchmarks
from rulesplit.encoders.pretrained import Pretrained
from rulesplit.files import revived

THREE = {"photos": ("ship", "deer", "truck"), "figures": (7, 8, 1)}
UNSEEN = {"top": "garments", "photos": ("deer", "automobile"), "figures": (5, 9)}
CASES = {  # the benchmark, its mix rate, how often its shortcut holds, and other settings
    "dominoes": ("dominoes", 0.5, 1, {}),
    "backgrounds": ("backgrounds", 0.5, 1, {}),
    "reviews": ("reviews", 0.5, 1, {}),
    "three_classes": ("backgrounds", 0.5, 1, THREE),
    "shortcut_95": ("backgrounds", 0.5, 0.95, {}),
    "other_classes": ("dominoes", 0.5, 1, UNSEEN),
    "no_shortcut": ("backgrounds", 0.5, 0.5, {}),
    "reviews_no_shortcut": ("reviews", 0.5, 0.5, {}),
    "mix_0": ("dominoes", 0, 1, {}),
    "reviews_mix_0": ("reviews", 0, 1, {}),
}
PAIRS = {  # a labelled table, its target and its text, and a table to give as unlabelled
    "imdb": ("imdb", "Sentiment", "Text", "imdb_revised"),
    "new_intents": ("banking", "label", "text", "banking_new"),
    "other_domain": ("sms", "label", "text", "banking_same"),
}


def tint(pixels: np.ndarray) -> np.ndarray:
    return (pixels + np.array([25, 0, -10])).clip(0, 255).astype(np.uint8)


def tag(pixels: np.ndarray) -> np.ndarray:
    pixels[-5:-1, 1:5] = 255
    return pixels


PLANTED = {  # in every item of the second class, with no other shortcut
    "tint": tint,
    "tag": tag,
    "size": lambda pixels: np.asarray(Image.fromarray(pixels).resize((40, 80))),
    "word": lambda text: f"{text} Regards",
    "nothing": lambda pixels: pixels,
}


def run(*words: object) -> str:
    sys.argv[1:] = map(str, words)
    with (
        contextlib.redirect_stdout(out := io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        command()
    return out.getvalue()


def written(name: str, mix: float, shortcut: float, settings: dict, seed: int, plant=None) -> dict:
    """Write the splits into the working folder. Return each one's items and labels."""
    sizes = (400, 380, 400) if name == "reviews" else (1200, 1200, 600)
    plan = benchmarks.Plan(mix, shortcut, *sizes, seed)
    make = benchmarks.BENCHMARKS[name][0]
    splits = make(plan, lambda key: Path(os.environ[f"RULESPLIT_{key.upper()}"]), **settings)
    tables = {}
    for split, each in splits.items():
        items, labels = list(each.items), [f"c{label}" for label in each.labels[:, 0]]
        items = [plant(i) if plant and y == "c1" else i for i, y in zip(items, labels, strict=True)]
        if name == "reviews":
            pd.DataFrame({"text": items, "label": labels}).to_csv(f"{split}.csv", index=False)
        else:
            for row, number in enumerate(np.random.default_rng(seed).permutation(len(items))):
                path = Path(split, labels[row] * (split == "labelled"), f"{number}.png").absolute()
                path.parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(items[row]).save(path)
                items[row] = str(path)
        tables[split] = items, each.labels
    return tables


def find(name: str, seed: int, unlabelled: bool):
    suffix = ".csv" * (name == "reviews")
    words = ["--text", "text", "--target", "label"] if suffix else []
    words += ["--unlabelled", f"unlabelled{suffix}"] * unlabelled
    run("find", f"labelled{suffix}", *words, "--seed", seed, "--out", "found")
    return load_model("found")


def planted(case: str, seed: int) -> str:
    name = "reviews" if case == "word" else "dominoes"
    written(name, 0.5, 0.5, {}, seed, PLANTED[case])
    return ", ".join(
        f"{s.names[0]} {s.kind} {s.alone.value:.2f}" for s in find(name, seed, False).suspects_
    )


def hidden(case: str, seed: int) -> str:
    splits, model = written(*CASES[case], seed), find(CASES[case][0], seed, True)
    if model.n_rules_ < 2:
        return f"{model.n_rules_} rule"
    (test, truth), (pool, known) = splits["test"], splits["unlabelled"]
    [view] = model.findings_.views
    encoder = Pretrained(**view.encoder, tone=view.tone)
    features = {
        split: encoder.encode(list(map(Path, items)) if view.tone else items)
        for split, (items, _) in splits.items()
    }

    def logistic(split: str, rule: int) -> np.ndarray:
        fit = LogisticRegressionCV(Cs=np.logspace(-3, 0, 4), cv=3, max_iter=300)
        fit = make_pipeline(StandardScaler(), fit).fit(features[split], splits[split][1][:, rule])
        return fit.predict(features["test"])

    names = np.char.add("c", truth.astype(str))
    accuracy = (model.predict_rules(test)[:, :, None] == names[:, None]).mean(0)
    ceilings = [(logistic("unlabelled", rule) == truth[:, rule]).mean() for rule in (0, 1)]
    normal = (logistic("labelled", 0)[:, None] == truth).mean(0)
    sheet, picked = pd.read_csv("found/label_next.csv"), []
    for rule in (0, 1):  # each in turn is the wanted one
        sheet["label"] = [
            f"c{known[pool.index(revived(item)), rule]}" for item in sheet.iloc[:, -2]
        ]
        sheet.to_csv("new.csv", index=False)
        wanted = f"support rule {accuracy[:, rule].argmax() + 1}."
        if wanted in run("pick", "found", "new.csv"):
            run("pick", "found", "new.csv", "--out", f"chosen{rule}")
            picked.append((load_model(f"chosen{rule}").predict(test) == names[:, rule]).mean())
        else:
            picked.append(np.nan)
    parts = {"rules": accuracy.max(0), "ceiling": ceilings, "normal": normal, "picked": picked}
    figures = "; ".join(f"{key} {a:.3f} / {b:.3f}" for key, (a, b) in parts.items())
    return f"{model.n_rules_} rules; {figures} from {len(sheet)} labels"


def paired(case: str, seed: int) -> str:
    """The number of rules, and their accuracy on the unlabelled texts if those have labels."""
    (first, target, text, second), folder = (
        PAIRS[case],
        Path(os.environ["RULESPLIT_SENTENCES"]).parent,
    )
    options = "--target", target, "--text", text, "--unlabelled", folder / f"{second}.csv"
    run("find", folder / f"{first}.csv", *options, "--seed", seed, "--out", "found")
    model, new = load_model("found"), pd.read_csv(folder / f"{second}.csv")
    if target not in new:
        return f"{model.n_rules_} rules"
    accuracy = (model.predict_rules(new) == new[[target]].to_numpy()).mean(0).round(3)
    return f"{model.n_rules_} rules; accuracy {accuracy.tolist()}"


if __name__ == "__main__":
    warnings.simplefilter("ignore", FutureWarning)  # of LogisticRegressionCV's defaults
    cases = sys.argv[1].split(",") if sys.argv[1:] else [*PLANTED, *CASES, *PAIRS]
    seeds = sys.argv[2].split(",") if sys.argv[2:] else range(5)
    for case, seed in [(case, int(seed)) for case in cases for seed in seeds]:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            measure = planted if case in PLANTED else paired if case in PAIRS else hidden
            result = measure(case, seed)
        print(f"{case}, seed {seed}: {result}", flush=True)
