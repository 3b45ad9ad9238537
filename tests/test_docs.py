"""Runs every example, and the Python blocks of each page in order."""

import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from tests.test_docstrings import PACKAGES, PLUGINS, RESULTS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
#: What each example must print.
EXAMPLES = {
    "lalonde.py": "Balancing weights",
    "nhefs.py": "Robustness value",
    "econml_401k.py": "RieszDML",
    "rotterdam.py": "as a hazard ratio",
    "castle.py": "no effect before treatment",
}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_code_runs_and_its_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # A page may write a report.
    text = page.read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {"__name__": "page"})
    plt.close("all")
    links = re.findall(r"\]\((?!http)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_api_page_lists_every_public_name():
    text = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    listed = dict(re.findall(r"^::: dowhy_balancing(\S*)\n((?: .*\n)*)", text, re.MULTILINE))
    assert set(PACKAGES) - set(listed) == {".diagnostics"}  # Its one name is also at the top level.
    for module, names in (RESULTS | PLUGINS).items():
        assert [name for name in names if name not in listed.get(module, "")] == []


@pytest.mark.parametrize("example", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.name)
def test_an_example_runs(example, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(example)])
    runpy.run_path(str(example))
    assert EXAMPLES[example.name] in capsys.readouterr().out
