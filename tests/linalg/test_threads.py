import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import groud
from groud.linalg import threads
from groud.linalg.threads import for_each, in_threads, thread_count


@pytest.fixture(autouse=True)
def three_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2}, raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    # Parallel test workers may run tests off their main thread.
    here = threading.current_thread()
    monkeypatch.setattr(threading, "main_thread", lambda: here)


@pytest.mark.parametrize(("asked", "used"), [("", 3), ("1", 1), ("2,1", 2), ("64", 3), ("0", 1)])
def test_the_count_follows_the_cores_and_the_limit(monkeypatch, asked, used):
    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    assert thread_count() == used


def test_pieces_run_together_and_start_no_threads_of_their_own():
    together = threading.Barrier(3, timeout=30)

    def work(piece):
        together.wait()
        return piece, thread_count()

    assert list(in_threads(work, range(6))) == [(piece, 1) for piece in range(6)]


def test_work_stays_a_few_pieces_ahead_and_stops_with_its_reader():
    begun, before = [], threading.active_count()
    results = in_threads(begun.append, range(100))
    next(results)
    results.close()
    assert 1 <= len(begun) <= 4
    assert threading.active_count() == before


def test_errors_and_their_handling_cross_the_threads():
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        for_each(np.log, [1.0, 0.0, 2.0])


def large_fit():
    world = groud.simulate(2500, audit=0.01)
    options = {"direction": "under", "id": "id", "exposure": "exposure", "graph": world.graph}
    return groud.fit(world.areas, world.formula, anchors=world.anchors, **options)


def large_nowcast():
    world = groud.simulate(200, delay=3)
    return groud.nowcast(world.reports, id="id", count="count", graph=world.graph, max_delay=10)


@pytest.mark.filterwarnings("ignore::groud.GroudWarning")
@pytest.mark.parametrize("work", [large_fit, large_nowcast])
def test_results_do_not_depend_on_the_number_of_threads(work, monkeypatch):
    pools, found = [], []
    monkeypatch.setattr(
        threads, "ThreadPoolExecutor", lambda size: pools.append(size) or ThreadPoolExecutor(size)
    )
    for count in ("1", "3"):
        monkeypatch.setenv("OMP_NUM_THREADS", count)
        result = work()
        found.append((result.areas, result.totals()))
    assert set(pools) == {3}
    for one, three in zip(*found, strict=True):
        pd.testing.assert_frame_equal(one, three, check_exact=True)
