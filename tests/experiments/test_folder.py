import os

import pytest

from rulesplit.errors import RuleSplitError
from rulesplit.experiments.folder import claim, finish


@pytest.mark.parametrize("name", ["config.yaml", "versions.json", "notes.txt"])
def test_a_folder_of_other_files_is_left_alone(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(RuleSplitError, match="other files"), claim(tmp_path, {}):
        pass
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "{}"}


def test_two_runs_cannot_share_a_folder(tmp_path):
    with claim(tmp_path, {"seed": 0}):
        with pytest.raises(RuleSplitError, match="another run"), claim(tmp_path, {"seed": 1}):
            pass
        assert (tmp_path / "config.yaml").read_text() == "seed: 0\n"


def test_an_unfinished_runs_results_are_cleared_before_the_next(tmp_path):
    stale = [tmp_path / "history/ensemble_attempt_2/metrics.csv", tmp_path / "last.ckpt"]
    with claim(tmp_path, {}):
        stale[0].parent.mkdir(parents=True)
        for path in stale:
            path.touch()
    with claim(tmp_path, {}):
        assert not any(path.exists() for path in stale)


def test_a_failed_write_leaves_no_metrics(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        finish(tmp_path, {})
    assert not list(tmp_path.iterdir())
