"""Progress and warnings. A terminal gets the command's bar, and a notebook a bar of its own."""

import html
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, final

from .errors import WarpplanWarning

# Work that is done sooner shows nothing.
PATIENCE_SECONDS = 0.7
REDRAW_SECONDS = 0.2

_shown: bool | Callable[[str, float | None], object] = True


def set_progress(shown: bool | Callable[[str, float | None], object]) -> None:
    """Turns the progress bar on or off, or puts a function in its place.

    During a long call, that function gets the step's name and the share that is done, or None if that is not known.
    An exception from it stops the call.
    """
    global _shown
    _shown = shown


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


@final
class Watcher:
    """Hears of one call, on the thread that made it."""

    def __init__(self) -> None:
        self._uses_notebook = _shown is True and _in_notebook()
        self.uses_terminal = _shown is True and not self._uses_notebook
        self._next_drawing = time.monotonic() + PATIENCE_SECONDS
        self._display: Any = None

    def __enter__(self) -> "Watcher":
        return self

    def __exit__(self, *_: object) -> None:
        if self._display is not None:
            self._display.update({"text/html": "", "text/plain": ""}, raw=True)

    def show(self, step: str, share: float | None) -> None:
        if callable(_shown):
            _shown(step, share)
        elif self._uses_notebook and time.monotonic() >= self._next_drawing:
            self._next_drawing = time.monotonic() + REDRAW_SECONDS
            value = "" if share is None else f' value="{share:.3f}"'
            bar = {"text/html": f"<progress{value}></progress> {html.escape(step)}", "text/plain": step}
            if self._display is None:
                self._display = sys.modules["IPython.display"].display(bar, raw=True, display_id=True)
            else:
                self._display.update(bar, raw=True)

    def warn(self, message: str) -> None:
        # The warning points at the first line that is not ours.
        frame, level = sys._getframe(), 1
        while frame.f_back and Path(frame.f_code.co_filename).parent == Path(__file__).parent:
            frame, level = frame.f_back, level + 1
        warnings.warn(message, WarpplanWarning, stacklevel=level)
