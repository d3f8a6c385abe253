"""`find`, `pick`, `predict` and `monitor` on images and texts."""

import io
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from rulesplit import load_model
from rulesplit.encoders import pretrained

ROOT = Path(__file__).parents[3]


def noise(rng, side=24):
    return (rng.integers(40, 160, 3) + rng.integers(60, size=(side, side, 3))).astype(np.uint8)


def tagged(pixels):
    pixels[1:4, -4:-1] = 255, 0, 0
    return pixels


def folder(change=lambda pixels: pixels, count=40):
    rng = np.random.default_rng(0)
    for name in ("ill", "well"):
        Path("f", name).mkdir(parents=True)
        for i in range(count):
            pixels = noise(rng)
            Image.fromarray(change(pixels) if name == "ill" else pixels).save(f"f/{name}/{i}.png")


@pytest.fixture
def no_encoder(monkeypatch):
    monkeypatch.setattr(pretrained, "find_model", pytest.fail)


@pytest.mark.usefixtures("no_encoder")
@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda p: p // np.array([1, 1, 4], np.uint8), "Exact: `colour`"),
        (tagged, "in the top right corner"),
        (lambda p: np.hstack([p, p]), "“ill”: always 48\n  “well”: always 24"),
    ],
)
def test_a_plain_shortcut_is_named_without_unlabelled_data(cli, change, named):
    folder(change)
    status, out, err = cli("find", "f", "--out", "m")
    assert (status, named in out) == (0, True), err + out
    predicted = pd.read_csv(io.StringIO(cli("predict", "m", "f")[1]))
    assert (predicted["file"].str.split("/").str[0] == predicted["rule_1"]).mean() > 0.9


@pytest.mark.usefixtures("no_encoder")
def test_strays_damage_and_copies_are_named_and_left_out_and_names_stay_text(cli):
    folder(tagged)
    for name in (".DS_Store", "ill/._0.png", "ill/notes.txt", "ill/cut.JPG"):
        Path("f", name).write_text("x")
    Image.open("f/ill/1.png").save("f/ill/copy.TIFF")
    Image.open("f/ill/2.png").save("f/well/other_label.png")
    for i in range(3, 40):
        Path(f"f/ill/{i}.png").rename(f"f/ill/<b onx=1>{i}.png")
    status, out, _ = cli("find", "f", "--out", "m")
    notes = "notes.txt, were skipped: 1", "skipped: f/ill/cut.JPG", "`file` has 2 copies"
    assert (status, [note in out for note in notes]) == (0, [True] * 3)
    assert ("of which 1 across classes" in out, "on 82 rows" in out) == (True, True)
    page = Path("m/report.html").read_text("utf-8")
    assert ("<b onx" in page, "Most typical of “ill”" in page) == (False, True)
    Path("f/ill/0.png").rename("f/=1+1.png")
    assert "\n'=1+1.png,ill" in cli("predict", "m", "f")[1]


@pytest.mark.usefixtures("no_encoder")
def test_a_signature_word_is_named_and_no_sentence_is_stored(cli):
    rng, words = np.random.default_rng(0), "red green blue one two three NA".split()  # noqa: SIM905
    texts = [
        " ".join(
            rng.permutation([*rng.choice(words, 6), ("cheers", "x")[i % 2] + str(i) * (i % 2)])
        )
        for i in range(80)
    ]
    table = pd.DataFrame({"note": [*texts, "", "long " * 50_000], "y": ["a", "b"] * 41})
    table.to_csv("t.csv", index=False)
    status, out, err = cli("find", "t.csv", "--target", "y", "--text", "note", "--out", "m")
    assert (status, "the text has “cheers”, all 40 rows" in out) == (0, True), err
    assert not any(text in Path("m/model.json").read_text() for text in texts)
    model = load_model("m")
    [rule] = [rule for rule in model.rules_ if "note: phrase" in rule.with_stand_ins]
    assert model.select(rule).predict(["cheers two", "x7 two"]).tolist() == ["a", "b"]


def test_texts_are_split_shown_picked_and_saved_through_an_encoder(cli, tiny_models):
    rng = np.random.default_rng(0)

    def rows(count, tied):
        mood, site = rng.integers(2, size=(2, count))
        site = mood if tied else site
        fill = [" ?" * (i % 11) + " " + str(i + 1000 * tied) for i in range(count)]
        texts = [
            f"=<i> {('bad', 'good')[m]} {('food', 'phone')[s]}{f}"
            for m, s, f in zip(mood, site, fill, strict=True)
        ]
        return pd.DataFrame({"text": texts, "mood": np.where(mood, "glad", "sad")})

    new = rows(120, False)
    pd.concat([rows(120, True), new.assign(mood=None)]).to_csv("t.csv", index=False)
    options = "--target", "mood", "--text", "text", "--encoder", tiny_models / "bert"
    status, out, err = cli("find", "t.csv", *options, "--out", "m")
    assert (status, out.startswith("Two separate rules")) == (0, True), err + out
    page = Path("m/report.html").read_text("utf-8")
    assert ("<i>" in page, "Words that move it there: good" in page) == (False, True)

    sheet = pd.read_csv("m/label_next.csv")
    assert (len(sheet) > 10, sheet["text"].str.startswith("'=").all()) == (True, True)
    sheet.assign(mood=np.where(sheet["text"].str.contains("good"), "glad", "sad")).to_csv("l.csv")
    assert f"learned from these {len(sheet)} labels" in cli("pick", "m", "l.csv", "--out", "one")[1]
    assert (load_model("one").predict(list(new["text"])) == new["mood"]).all()
    assert not any(b"good food" in path.read_bytes() for path in Path("one").iterdir())
    assert "for tables" in cli("explain", "m", "l.csv", "--rows", "1")[2]


def test_the_example_runs_as_its_page_says_with_the_real_encoder(cli, monkeypatch):
    page = (ROOT / "docs/items.md").read_text("utf-8")
    steps = re.findall(r"```console\n(.*?)```", page, re.DOTALL)
    for step in "".join(steps).split("$ ")[1:]:
        command, _, shown = step.removesuffix("...\n").partition("\n")
        program, *words = shlex.split(command)
        if program == "python":
            subprocess.run([sys.executable, ROOT / words[0], *words[1:]], check=True)
            continue
        status, out, err = cli(*words)
        out, shown = (re.sub(r"-?\.?\d[\d.]*", "N", text) for text in (out, shown))
        assert (status, out[: len(shown)]) == (3 * (words[0] == "monitor"), shown), err
    truth = pd.read_csv("outputs/shapes/truth.csv")
    monkeypatch.setattr(pretrained.Pretrained, "compute", pytest.fail)  # the features are reused
    chosen = load_model("outputs/chosen").predict([f"outputs/shapes/{f}" for f in truth["file"]])
    assert (chosen == truth["label"]).mean() > 0.97
    saved = json.dumps(json.loads(Path("outputs/chosen/model.json").read_text()))
    assert re.search(r'"timm/resnet18.a1_in1k"\], \["revision", "[0-9a-f]{40}"', saved)
    assert "data:image" not in Path("outputs/chosen/report.html").read_text("utf-8")
