"""The manual's code and the examples run, and a notebook shows what it should."""

import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[2]
PAGES = [
    path
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in path.read_text("utf-8")
]
EXAMPLES = {
    "quickstart": r"Pass 2(.|\n)*Nearest to document (\d+): \[\2,",
    "semantic_search": r"Dropped:\n  Knead.*\n  If the.*\n.*-> Restart.*\n.*-> Knead",
    "digits": r"keeps [89]\d%",
    "train_pytorch": r"Epoch 1: test accuracy 9\d",
    "sensor_windows": r"'press': 2, 'pump': 1}\nTheir lengths: \[5, 12, 8\]",
    "shared_memory": r"mean 5.00\n.*mean 0.00",
}


def run_script(path, folder):
    done = subprocess.run([sys.executable, path], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_a_pages_code_runs(page, tmp_path):
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    (tmp_path / "page.py").write_text("\n".join(blocks), "utf-8")
    run_script(tmp_path / "page.py", tmp_path)


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_an_example_does_its_job(path, tmp_path):
    assert re.search(EXAMPLES[path.stem], run_script(path, tmp_path))


def test_a_notebook_shows_html(tmp_path):
    cells = [
        "import arrowtensor as at; t = at.Table({'<b>x': at.eye(3)}); t",
        "t['<b>x']",
        "t.lazy()['<b>x'].sum().explain()",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    table, tensor, plan = (cell.outputs[0].data["text/html"] for cell in notebook.cells)
    assert "&lt;b&gt;x" in table and "72 B" in tensor and "sum" in plan
