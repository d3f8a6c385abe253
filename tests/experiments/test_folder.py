import os

import pytest
import yaml

from rulesplit.errors import RuleSplitError
from rulesplit.experiments.folder import finish
from rulesplit.experiments.lock import locked


@pytest.mark.parametrize("name", ["config.yaml", "versions.json", "notes.txt"])
def test_a_folder_of_other_files_is_left_alone(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(RuleSplitError, match="other files"), locked(tmp_path, {}):
        pass
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "{}"}


def test_two_runs_cannot_share_a_folder(tmp_path):
    config = dict.fromkeys(["name", "task", "recipe_name", "seed", "data"], 0)
    config["model"] = {"_target_": "mine.Loss"}
    with locked(tmp_path, config):
        with pytest.raises(RuleSplitError, match="another run"), locked(tmp_path, config):
            pass
        assert yaml.safe_load((tmp_path / "config.yaml").read_text()) == config


def test_a_kill_during_the_very_first_write_does_not_block_the_folder(tmp_path):
    (tmp_path / ".versions.json.7.partial").touch()
    with locked(tmp_path, {}):
        assert not list(tmp_path.glob("*.partial"))


def test_a_failed_write_leaves_no_metrics(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        finish(tmp_path, {})
    assert not list(tmp_path.iterdir())
