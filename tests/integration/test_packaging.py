"""A wheel, an sdist and a git URL each install into an empty environment, and work there."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def distributions(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT, cwd=folder)
    return {
        "wheel": next(folder.glob("*.whl")),
        "sdist": next(folder.glob("*.tar.gz")),
        "git": f"git+{ROOT.as_uri()}",
    }


@pytest.mark.parametrize("form", ["wheel", "sdist", "git"])
def test_it_installs_and_runs_the_quickstart(distributions, form, tmp_path):
    venv.create(tmp_path / "env", with_pip=True)
    python = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin") / "python"
    run(python, "-m", "pip", "install", distributions[form], cwd=tmp_path)
    shutil.copy(ROOT / "examples" / "quickstart.py", tmp_path)
    assert "Nearest to document" in run(python, "quickstart.py", cwd=tmp_path)
    assert list((tmp_path / "env").rglob("arrowtensor/py.typed"))


def test_an_editor_sees_real_types(tmp_path):
    (tmp_path / "user.py").write_text(
        "from typing import assert_type\n"
        "import arrowtensor as at\n"
        "table = assert_type(at.scan_parquet('a'), at.Table)\n"
        "x = assert_type(at.mean(table['x'] * 2 + 1, axis=0), at.Tensor)\n"
        "assert_type(at.top_k(x, 3).indices, at.Tensor)\n"
        "assert_type(at.linalg.inv(x).collect(), at.Tensor)\n"
        "assert_type(at.collect(x, table), tuple[at.Tensor, at.Table])\n"
    )
    arguments = ("--follow-imports=silent", "--cache-dir", tmp_path, tmp_path / "user.py")
    assert "Success" in run(sys.executable, "-m", "mypy", *arguments, cwd=ROOT)
