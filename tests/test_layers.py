"""Each layer imports only from those before it, and importing the package stays light."""

import ast
import importlib.util
import subprocess
import sys
from pathlib import Path

import arrowtensor

LAYERS = ["version", "memory", "graph", "ops", "io", "planner", "runtime", "frontend", "api"]
ROOT = Path(arrowtensor.__file__).parent


def imported_modules(path):
    package = ".".join(path.parent.relative_to(ROOT.parent).parts)
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (f"{alias.name}.__init__" for alias in node.names)


def test_imports_run_one_way():
    upward = [
        f"{path.relative_to(ROOT)} imports {module}"
        for path in ROOT.glob("*/**/*.py")
        for module in imported_modules(path)
        if module.startswith("arrowtensor.")
        and module.split(".")[1] not in LAYERS[: LAYERS.index(path.relative_to(ROOT).parts[0]) + 1]
    ]
    assert upward == []


def test_the_planner_never_asks_which_op_a_node_is():
    for path in (ROOT / "planner").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Compare):
                assert not ast.unparse(node.left).endswith((".op", ".op.name")), path


def test_importing_loads_nothing_heavy():
    code = "import arrowtensor, sys; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    heavy = {"pandas", "numba", "dask", "tqdm", "pyarrow.dataset", "pyarrow.compute"}
    assert "arrowtensor" in loaded.stdout.split() and not heavy & set(loaded.stdout.split())
