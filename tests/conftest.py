import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent

# Small matrices gain nothing from threads, and parallel test workers would fight over them.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Each process that a test starts would otherwise compile the whole package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.fixture(scope="session")
def data_dir():
    """The real data sets, which may not be redistributed."""
    folder = Path(os.environ.get("GROUD_DATA", ROOT.parent / "shared" / "data")).resolve()
    if not folder.is_dir():
        reason = "the real data sets are absent; set GROUD_DATA to their folder"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)
    return folder


@pytest.fixture
def run(capsys):
    """Run the command line in this process; gives (status, stdout, stderr)."""
    from groud.cli import main

    def call(*arguments):
        status = main([str(argument) for argument in arguments])
        return (status, *capsys.readouterr())

    return call
