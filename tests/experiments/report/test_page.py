import csv
import re

import pytest

from rulesplit.experiments.folder import find_runs, finish
from rulesplit.experiments.lock import locked
from rulesplit.experiments.migration import METHODS
from rulesplit.experiments.report.groups import group_runs
from rulesplit.experiments.report.sweep_plots import sweep_figures


def write_run(folder, seed=0, f1=0.9, lam=1, name="toy2d_quadratic", **model):
    config = {"name": name, "recipe_name": "fast", "seed": seed, "task": "synthetic"}
    config["model"] = {
        "_target_": METHODS[model.pop("method", "local_independence")],
        "lam": lam,
        **model,
    }
    config["data"] = {"problem": "toy2d_quadratic", "seed": seed}
    accuracy = {"normal": {"f1": 0.8, "f2": 0.7}, "member_1": {"f1": 0.5, "f2": 0.95}}
    accuracy["member_2"] = {"f1": f1, "f2": 0.4}
    with locked(folder, config):
        finish(
            folder,
            {
                "accuracy": accuracy,
                "recovery": {"f1": f1, "f2": 0.95},
                "matched": {"f1": "member_2", "f2": "member_1"},
                "train_accuracy": dict.fromkeys(accuracy, 1.0),
                "train_cpu_seconds": 2.0,
            },
        )


def summary(folder):
    return list(csv.DictReader((folder / "summary.csv").read_text("utf-8").splitlines()))


def test_seeds_are_averaged_but_different_settings_are_not(cli, tmp_path):
    write_run(tmp_path / "a", seed=0, f1=0.9)
    write_run(tmp_path / "deep/b", seed=1, f1=0.7, lam=1.0)
    write_run(tmp_path / "c", seed=0, f1=0.6, lam=0.1)
    status, out, _ = cli("report", tmp_path)

    rows = [row for row in summary(tmp_path) if (row["model"], row["rule"]) == ("diverse", "f1")]
    keys = "variant", "runs", "mean", "std", "min", "published"
    assert [[row[key] for key in keys] for row in rows] == [
        ["model.lam=0.1", "1", "0.6", "", "0.6", "0.98"],
        ["model.lam=1", "2", "0.8", "0.14142", "0.7", "0.98"],
    ]
    assert status == 0
    assert re.search(r"Matched members +0.800 ±0.141 +0.950 ±0.000 +paper: 0.98 0.93", out)


def test_the_page_is_self_contained_and_shows_every_seed_and_unfinished_run(cli, tmp_path):
    write_run(tmp_path / "a", seed=0, f1=0.912)
    write_run(tmp_path / "b", seed=1, f1=0.734)
    with locked(tmp_path / "crashed", {}):
        pass
    cli("report", tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert re.findall(r'class="matched">([\d.]+)<', page) == ["0.912", "0.950", "0.734", "0.950"]
    assert "(0.93)" in page
    assert "crashed: not finished" in page
    links = re.findall(r'(?:src|href)="(.{1,5})', page)
    assert set(links) == {"data:", "#grou"}


def test_a_method_stands_for_its_own_settings_but_hides_no_other(cli, tmp_path):
    write_run(tmp_path / "a", steps=4000)
    write_run(tmp_path / "b", steps=20, method="ncl", lam=0.5)
    cli("report", tmp_path)
    assert {row["variant"] for row in summary(tmp_path)} == {
        "model.method=local_independence model.steps=4000",
        "model.method=ncl model.steps=20",
    }


def test_the_latex_table_has_each_runs_worst_rule_and_escapes_names(cli, tmp_path):
    for seed, f1 in enumerate((0.9, 1.0)):
        write_run(tmp_path / f"a{seed}", seed, f1, name="my_5%")
    write_run(tmp_path / "b", name="my_5%", f1=0.6, method="ncl")
    cli("report", tmp_path)
    lines = (tmp_path / "summary.tex").read_text().splitlines()
    assert r"my\_5\%, recipe=fast & local\_independence & ncl \\" in lines
    assert r"Worst rule & $0.925 \pm 0.035$ & $0.600$ \\" in lines
    assert (tmp_path / "figures/sweep_my_5_fast.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(("other", "line"), [({"lam": 2}, "-"), ({"method": "ncl"}, "None")])
def test_lines_join_numbers_but_not_categories(tmp_path, other, line):
    write_run(tmp_path / "a")
    write_run(tmp_path / "b", **other)
    [(_, figure)] = sweep_figures(group_runs(find_runs(tmp_path)[0]))
    assert {each.get_linestyle() for ax in figure.axes for each in ax.lines} == {line}


def test_names_stay_text_in_the_page_and_the_csv(cli, tmp_path):
    write_run(tmp_path / "a", name="=1+1<script>")
    with locked(tmp_path / "<script>", {}):
        pass
    cli("report", tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<script>" not in page
    assert "=1+1&lt;script&gt;" in page
    assert summary(tmp_path)[0]["experiment"] == "'=1+1<script>"


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("metrics.json", '{"format": 1, "accu', "damaged"),
        ("metrics.json", '{"format": 4}', "format 4"),
        ("metrics.json", '{"format": 1}', "lacks accuracy"),
        ("config.yaml", "", "damaged config.yaml"),
    ],
)
def test_a_damaged_or_newer_run_is_named(cli, tmp_path, file, text, cause):
    write_run(tmp_path / "odd")
    (tmp_path / "odd" / file).write_text(text)
    status, _, err = cli("report", tmp_path)
    assert (status, cause in err, "odd" in err) == (1, True, True)
    assert not (tmp_path / "report.html").exists()


@pytest.mark.parametrize(("folder", "cause"), [(".", "no finished run"), ("gone", "not a folder")])
def test_a_folder_without_runs_is_refused(cli, folder, cause):
    status, _, err = cli("report", folder)
    assert (status, cause in err) == (1, True)
