"""Points the estimator at the ptxas and nvdisasm that `pip install warpplan[sass]` brings."""

import os
import sys
from pathlib import Path


def use_installed_tools() -> None:
    for entry in sys.path:
        for folder in sorted(Path(entry).glob("nvidia/cu[0-9]*/bin"), reverse=True):
            if (folder / "ptxas").is_file() and (folder / "nvdisasm").is_file():
                os.environ.setdefault("WARPPLAN_SASS_TOOLS", str(folder.resolve()))
                return
