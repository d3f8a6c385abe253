"""`find` as a gate: --json, --check, --time, --test and the list of duplicate files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from rulesplit.find.act.overlap import find_overlap
from rulesplit.tables.fields import Schema


def honest(rows, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 6)).round(3), columns=list("abcdef"))
    return table.assign(y=(rng.logistic(size=rows) < table.a + table.b) * 1)


def test_a_test_set_is_compared_with_training_by_rows_near_copies_and_groups(cli):
    train, test = honest(300, 100), honest(100, 101)
    test.iloc[0], test.iloc[1, :6] = train.iloc[9], train.iloc[19, :6] + 0.004
    train.assign(id=range(300), ward=np.arange(300) // 3).to_csv("train.csv", index=False)
    test.assign(id=range(100), ward=[*range(200, 299), 7]).to_csv("test.csv", index=False, sep=";")
    options = "--target", "y", "--groups", "ward", "--test", "test.csv", "--out", "m"
    status, out, err = cli("find", "train.csv", *options, "--json")
    assert (status, json.loads(out)["test"]["n_shared"]) == (0, 3), err
    found = pd.read_csv("m/shared_rows.csv").iloc[:, :3].to_numpy().tolist()
    assert found == [[1, 10, "copy"], [2, 20, "near copy"], [100, 22, "group"]]
    honest(100, 102).assign(id=range(100), ward=500).to_csv("test.csv", index=False)
    assert "in training: 0 of 100." in cli("find", "train.csv", *options, "--overwrite")[1]
    assert not Path("m/shared_rows.csv").exists()


def test_texts_that_were_edited_a_little_are_near_copies():
    rng = np.random.default_rng(100)
    words = ["".join(rng.choice(list("abcdefghij"), 5)) for _ in range(300)]
    texts = [" ".join(rng.choice(words, 15)) for _ in range(200)]
    schema, table = Schema.learn(pd.DataFrame({"s": [*texts, texts[3].upper(), f"RT {texts[4]}!"]}))
    found = find_overlap(table[:150], table[150:], schema, None).matches
    assert found.iloc[:, :3].to_numpy().tolist() == [[200, 3, "copy"], [201, 4, "near copy"]]


def test_duplicate_files_are_listed_with_those_across_classes_first(cli):
    rng = np.random.default_rng(100)
    for name in ("f/a", "f/b", "t"):
        Path(name).mkdir(parents=True)
        for i in range(20):
            image = Image.fromarray(rng.integers(255, size=(4, 4, 3), dtype=np.uint8))
            image.resize((32, 32), Image.Resampling.BICUBIC).save(f"{name}/{i}.png")
    for original, copy in (("a/1", "f/a/same.png"), ("b/2", "f/a/z.jpg"), ("b/3", "t/seen.jpg")):
        Image.open(f"f/{original}.png").save(copy)
    status, out, err = cli("find", "f", "--test", "t", "--rules", 1, "--out", "m")
    assert (status, "duplicate images: 2, of which 1 across classes" in out) == (0, True), err
    files = pd.read_csv("m/duplicates.csv")
    assert files["file"].tolist() == ["a/z.jpg", "b/2.png", "a/1.png", "a/same.png"]
    shared = pd.read_csv("m/shared_rows.csv")
    assert shared.iloc[:, :3].to_numpy().tolist() == [["seen.jpg", "b/3.png", "image"]]


@pytest.mark.parametrize(
    ("column", "cause"), [("site", "dates or numbers"), ("y", "is the target")]
)
def test_a_time_column_must_order_the_rows(cli, column, cause):
    honest(100, 100).assign(site=["a", "b"] * 50).to_csv("t.csv", index=False)
    status, _, err = cli("find", "t.csv", "--target", "y", "--time", column, "--out", "m")
    assert (status, cause in err) == (1, True)
