import logging
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import Phase, settings

from tests.helpers import Cli
from tests.simulated import simulated
from tests.sshd import Sshd

# No shrinking, which can take minutes when each example is a whole command.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.explicit, Phase.generate],
)
settings.load_profile("seeded")

# Resolved before any test moves $HOME, so that the guest's image is built only once.
os.environ.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))


def pytest_addoption(parser):
    parser.addoption("--part", metavar="K/N", help="Run only the Kth of N parts of the tests.")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if part := config.getoption("--part"):
        number, parts = map(int, part.split("/"))
        items[:] = items[number - 1 :: parts]


def pytest_itemcollected(item):
    """Whatever needs a real sshd or guest is in the middle tier, unless it is marked `slow`."""
    if "sshd" in item.fixturenames or item.get_closest_marker("guest"):
        item.add_marker("integration")
    if item.get_closest_marker("guest") or item.get_closest_marker("slow"):
        item.add_marker(pytest.mark.timeout(3600))


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """mitbench, in a folder and a home of its own."""
    (tmp_path / "home").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("MITBENCH_STATE_HOME", str(tmp_path / "state"))
    # Only a simulated machine may take its place.
    monkeypatch.setattr("mitbench.api.here.LocalHost", None)
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    # With a short path, for sockets, and open to the users that workloads run as.
    scratch = Path(tempfile.mkdtemp(dir="/var/tmp"))
    scratch.chmod(0o1777)
    monkeypatch.setenv("MITBENCH_SCRATCH", str(scratch))
    yield Cli(tmp_path)
    shutil.rmtree(scratch, ignore_errors=True)


@pytest.fixture
def sshd(cli):
    with Sshd(cli.folder / "sshd", state_home=cli.folder / "state") as server:
        yield server


@pytest.fixture
def make_host(cli, monkeypatch):
    with simulated(monkeypatch) as make:
        yield make


@pytest.fixture
def log(cli):
    handler, logger = logging.FileHandler(cli.folder / "log"), logging.getLogger("mitbench")
    level = logger.level
    logger.setLevel(logging.DEBUG)
    logger.addHandler(handler)
    yield cli.folder / "log"
    logger.removeHandler(handler)
    logger.setLevel(level)
    handler.close()
