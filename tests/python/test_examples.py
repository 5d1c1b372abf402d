"""Runs the Python that the README and the manual show, page by page."""

import subprocess
import sys

import pytest
from test_manual import BLOCK, ROOT, furnish

PAGES = [ROOT / "README.md", ROOT / "docs/python.md", ROOT / "docs/examples.md"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_its_python_runs(page, tmp_path):
    furnish(tmp_path)
    program = "".join(text for language, text in BLOCK.findall(page.read_text()) if language == "python")
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
