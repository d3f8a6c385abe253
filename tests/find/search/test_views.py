"""Texts and images as columns of a table."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from rulesplit import RuleSplitRegressor, load_model
from rulesplit.encoders.measures import measure_text

WORDS = [a + b for a in "bcdfgklmnp" for b in ("an", "el", "is", "or", "ut")]


def sentences(rng, count, words=WORDS, gap=" "):
    return np.array([gap.join(rng.choice(words, 10)) for _ in range(count)], object)


def found(model):
    return {(each.column, each.kind) for each in model.suspects_}


def images(folder, pixels):
    paths = [folder / f"{i}.png" for i in range(len(pixels))]
    for path, each in zip(paths, pixels, strict=True):
        Image.fromarray(each.astype(np.uint8)).save(path)
    return pd.DataFrame({"photo": paths})


def test_a_word_in_a_note_is_exact_and_the_other_columns_are_read(find, noise, rng, tmp_path):
    table = noise(800)
    y = (table.a + rng.logistic(size=800) > 0).to_numpy()
    table["note"] = sentences(rng, 800) + np.where(y, " cancelled", " renewed")
    model = find(table, y)
    assert found(model) == {("note", "exact")}
    assert f"“cancelled”, all {y.sum()} rows are “True”" in model.suspects_[0].detail
    assert model.partial_rules_[0].columns == ("a",)
    assert find(table, y, keep=["note"]).suspects_ == []
    model.save(tmp_path)
    new = pd.DataFrame({"note": ["It was CANCELLED.", "renewed"], "a": 0})
    assert load_model(tmp_path).select(1).predict(new).tolist() == [True, False]


def test_a_tag_is_found_in_a_script_without_spaces(find, rng):
    y, letters = rng.random(300) < 0.5, [chr(0x4E00 + i) for i in range(100)]
    texts = (
        sentences(rng, 300, letters, "")
        + np.where(y, "本店推荐", "")
        + sentences(rng, 300, letters, "")
    )
    assert "“本店推荐”" in find(pd.DataFrame({"text": texts}), y).suspects_[0].detail


def test_a_header_on_one_class_of_many_is_partial(find, rng):
    y = rng.integers(8, size=800)
    texts = np.where(y == 3, "Posted via gateway: ", "") + sentences(rng, 800)
    [suspect] = [
        s for s in find(pd.DataFrame({"text": texts}), y).suspects_ if s.through == "words"
    ]
    assert (suspect.kind, "“posted via gateway”" in suspect.detail) == ("partial", True)


def test_each_of_two_texts_is_scored_and_shows_its_words(find, rng):
    y = rng.integers(3, size=900)
    hint = np.where(rng.random(900) < 0.6, y, rng.integers(3, size=900))
    second = sentences(rng, 900) + np.array([" never", " outside", " maybe"])[hint]
    model = find(pd.DataFrame({"first": sentences(rng, 900), "second": second}), y)
    ranking = dict(model.findings_.ranking)
    assert (ranking["first: words"], ranking["second: words"]) == pytest.approx(
        (0.5, 0.8), abs=0.05
    )
    assert model.findings_.telling["second: words"]["1"].startswith("outside")
    assert model.suspects_ == [] or found(model) == {("second", "strong")}


def test_copies_of_texts_with_random_labels_give_no_rule(find, rng):
    rows = rng.integers(200, size=700)
    model = find(pd.DataFrame({"text": sentences(rng, 200)[rows]}), (rng.random(200) < 0.5)[rows])
    assert (model.signal_, model.suspects_) == ("none", [])


def test_a_repeated_sentence_that_fixes_the_label_is_not_hidden_as_a_group(find, noise, rng):
    rows = rng.integers(150, size=1500)
    model = find(noise(1500).assign(reason=sentences(rng, 150)[rows]), rows % 2 == 0)
    assert ("reason", "exact") in found(model)


@pytest.mark.parametrize(("share", "kind"), [(1, "exact"), (0.4, "partial")])
def test_the_gaps_of_a_text_are_one_finding(find, noise, rng, share, kind):
    y = rng.random(600) < 0.5
    texts = np.where(y & (rng.random(600) < share), sentences(rng, 600), None)
    model = find(noise(600).assign(complaint=texts), y)
    assert [(s.column, s.kind, s.through) for s in model.suspects_] == [("complaint", kind, "gaps")]
    assert [rule.columns for rule in model.findings_.described] == [("complaint",)]


def test_a_key_phrase_is_recognised_without_the_words_around_it(find, rng):
    y = np.arange(200) % 2 == 0
    texts = np.where(y, "Dear team, thanks great order ", "Dear team, awful order ") + sentences(
        rng, 200
    )
    model = find(pd.DataFrame({"text": texts}), y)
    assert model.predict(["thanks great", "awful"]).tolist() == [True, False]


def test_rows_that_differ_in_a_text_are_no_repeats(find, rng):
    table = pd.DataFrame({"flag": rng.random(400) < 0.5, "text": sentences(rng, 400)})
    assert find(table, table.flag ^ (rng.random(400) < 0.2)).structure_ == []


def test_a_text_predicts_a_number_and_no_rare_word_is_stored(rng, tmp_path):
    large = rng.random(400) < 0.5
    texts = sentences(rng, 400) + np.where(large, " villa", " studio")
    texts[:4] += " zqrare"
    texts[:40] += " ann@zq.example 4111 1111 1111 1111"
    model = RuleSplitRegressor(random_state=100)
    model.fit(pd.DataFrame({"text": texts}), 10 * large + rng.normal(size=400))
    assert np.abs(model.predict(list(texts)) - 10 * large).mean() < 1
    model.save(tmp_path)
    stored = (tmp_path / "model.json").read_text()
    assert ("villa" in stored, "zq" in stored, "4111 1111" in stored) == (True, False, False)


def test_a_mark_on_one_class_of_images_is_partial(find, rng, tmp_path):
    y, pixels = np.arange(240) % 6, rng.integers(120, size=(240, 20, 20))
    pixels[y == 3, :2, :2] = 255
    model = find(images(tmp_path, pixels), y)
    [border] = [each for each in model.suspects_ if each.column == "border"]
    assert (border.kind, "all 40 rows are “3”" in border.detail) == ("partial", True)
    assert "top left corner" in model.findings_.telling["border"]["3"]


def test_a_mark_on_some_images_of_a_class_is_partial(find, rng, tmp_path):
    y, pixels = np.arange(400) % 2, rng.integers(120, size=(400, 20, 20))
    pixels[1:160:2, -3:-1, 1:3] = 255
    assert ("border", "partial") in found(find(images(tmp_path, pixels), y))


def test_images_stand_beside_other_columns_and_noise_gives_no_suspect(find, rng, tmp_path):
    table = images(tmp_path, rng.integers(255, size=(150, 12, 12, 3))).assign(age=rng.random(150))
    table.loc[:4, "photo"] = None
    model = find(table, table.age + rng.normal(0, 0.3, 150) > 0.5, keep=["age"])
    assert (model.suspects_, model.rules_[0].columns[0]) == ([], "age")
    assert "border" in dict(model.findings_.ranking)


def test_several_columns_of_each_kind_are_read_from_one_file(cli, rng):
    y = np.arange(120) % 2
    for name, height in ("front", 10 + 10 * y), ("side", 10 + 0 * y):
        Path(name).mkdir()
        images(Path(name), [rng.integers(255, size=(each, 10)) for each in height])
    paths = {name: [f"{name}/{i}.png" for i in range(120)] for name in ("front", "side")}
    pd.DataFrame(paths | {"note": sentences(rng, 120), "y": y}).to_csv("t.csv", index=False)
    command = "find", "t.csv", "--target", "y", "--images", "front", "--images", "side", "--check"
    status, out, _ = cli(*command, "--out", "m")
    assert (
        status,
        "Exact: `front: s" in out,
        "side: border" in dict(load_model("m").findings_.ranking),
    ) == (3, True, True)
    assert cli(*command, "--keep", "front", "--out", "kept")[0] == 0
    assert cli("predict", "m", "t.csv")[1].splitlines()[1].startswith("1,0")


def test_an_accent_counts_the_same_joined_to_its_letter_or_not():
    assert measure_text("café")["tokens"] == measure_text("cafe\u0301")["tokens"] == " café "
