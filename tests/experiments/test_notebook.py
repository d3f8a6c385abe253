import json
from pathlib import Path

NOTEBOOK = Path(__file__).parents[2] / "notebooks/paper.ipynb"
SMALL = "model.steps=20", "model.attempts=1", "trainer.validations=1", "trainer.progress_bar=false"


def test_the_papers_notebook_runs_and_shows_every_figure(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    cells = json.loads(NOTEBOOK.read_text("utf-8"))["cells"]
    names, shown = {}, []
    for source in ("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"):
        if source.startswith(("figure(", "scores(")):
            shown.append(eval(source, names))
        else:
            exec(source.replace("OVERRIDES = []", f"OVERRIDES = {SMALL}"), names)
    assert "summed_cos2(gradients)" in capsys.readouterr().out
    table = shown.pop(5)
    assert ("svm" in table.index, list(table.columns)) == (True, ["f1", "f2", "f3", "f4"])
    assert [len(set(image.convert("L").tobytes())) > 10 for image in shown] == [True] * 9
