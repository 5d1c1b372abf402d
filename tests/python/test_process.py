"""A call shares its process: with other threads, with Ctrl-C, with a notebook and with forks."""

import os
import signal
import subprocess
import sys
import threading
import time
import types

import numpy as np
import pytest
import warpplan

NOISE = np.random.default_rng(0).random((20_000, 8), np.float32)


def endless():
    return warpplan.KMeans(8, init="random", n_init=10**6, devices="cpu")


@pytest.fixture(autouse=True)
def usual_progress():
    yield
    warpplan.set_progress(True)


def test_another_thread_runs_meanwhile_and_ctrl_c_stops_the_call():
    # A process that a shell starts in the background ignores the signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    started, sent = threading.Event(), []
    warpplan.set_progress(lambda step, _: step.startswith("iteration") and started.set())

    def interrupt():
        started.wait()
        sent.append(time.monotonic())
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        endless().fit(NOISE)
    # Work that does not stop is left behind after two seconds.
    assert time.monotonic() - sent[0] < 1.9
    warpplan.release()
    assert warpplan.KMeans(1).fit([[1.0], [3.0]]).inertia_ == 2


def test_a_notebook_gets_a_bar_that_is_cleared(monkeypatch):
    drawn = []

    def update(bar, raw):
        drawn.append(bar["text/html"])
        if "iteration" in drawn[-1]:
            raise TimeoutError

    shell, handle = types.SimpleNamespace(kernel=None), types.SimpleNamespace(update=update)
    monkeypatch.setitem(sys.modules, "IPython", types.SimpleNamespace(get_ipython=lambda: shell))
    monkeypatch.setitem(sys.modules, "IPython.display", types.SimpleNamespace(display=lambda *_, **__: handle))
    with pytest.raises(TimeoutError):
        endless().fit(NOISE)
    assert drawn[-2].startswith('<progress value="') and drawn[-1] == ""


def test_a_warning_points_at_the_caller():
    with pytest.warns(warpplan.WarpplanWarning, match="still moving") as caught:
        warpplan.KMeans(8, n_init=1, max_iter=1).fit(NOISE[:500])
    assert caught[0].filename == __file__


def test_a_fork_works_before_the_first_call_and_is_refused_after_it():
    program = """
import os, warpplan
def fit():
    try:
        print(warpplan.KMeans(1).fit([[1.0], [3.0]]).inertia_, flush=True)
    except warpplan.ForkError as error:
        print("spawn" in str(error), flush=True)
for _ in range(2):
    if os.fork() == 0:
        raise SystemExit(fit())
    assert os.wait()[1] == 0
    fit()
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True, timeout=300) == "2.0\n2.0\nTrue\n2.0\n"


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_fit_does_not_copy_its_rows(order):
    program = f"""
import resource, numpy, warpplan
peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
rows = numpy.ones((1 << 17, 256), numpy.float32, order="{order}")
model = warpplan.KMeans(1, init=rows[:1], max_iter=0, devices="cpu,threads=2")
model.fit(rows[:20_000])
before = peak()
model.fit(rows)
print((peak() - before) / rows.nbytes)
"""
    assert float(subprocess.check_output([sys.executable, "-c", program])) < 0.25
