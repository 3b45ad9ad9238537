"""Imports point down the list in the architecture page."""

import ast
import re
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/architecture.md").read_text(encoding="utf-8").split("## Layout")[1].split("\n## ")[0]
ROWS = [
    re.findall(r"`(\w+)(?:/|\.py)`", line.split("|")[1]) for line in PAGE.splitlines() if line[:3] == "| `"
]
NAMES = [name for row in ROWS for name in row]
FILES = [
    path for path in (ROOT / "dowhy_balancing").rglob("*.py") if path != ROOT / "dowhy_balancing/__init__.py"
]


def imported(path):
    package = ".".join(path.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}".split(".") for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)


@pytest.mark.parametrize("layer", NAMES)
def test_a_layer_imports_only_from_those_below(layer):
    files = [path for path in FILES if path.relative_to(ROOT).with_suffix("").parts[1] == layer]
    modules = [module for path in files for module in imported(path)]
    assert files
    assert {module[1] for module in modules if module[0] == "dowhy_balancing"} <= set(
        NAMES[NAMES.index(layer) :]
    )
    assert layer in ("dowhy", "econml") or not {module[0] for module in modules} & {"dowhy", "econml"}


def test_every_module_has_a_layer():
    assert {path.relative_to(ROOT).with_suffix("").parts[1] for path in FILES} == set(NAMES)


@pytest.mark.parametrize("adapter", ["dowhy", "econml"])
def test_an_adapter_only_translates(adapter):
    """It uses no inner layer, and no private name of the estimators."""
    files = [path for path in FILES if path.parent.name == adapter]
    inner = {"weighting", "diagnostics", "studies", "solver", "features", "methods", "partitions"}
    assert (
        not {module[1] for path in files for module in imported(path) if module[0] == "dowhy_balancing"}
        & inner
    )
    for path in files:
        assert not re.findall(
            r"\b(?:model|score|analysis|learner|effect)\._[a-z]\w*", path.read_text(encoding="utf-8")
        )
