import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mitbench.stats.change_points import find_changes
from tests.helpers import ROOT
from tests.nights import night


@pytest.fixture
def nights(cli):
    """`reads` loses 10% with a new kernel. `odd` has one bad night, and `late` begins late."""
    (cli.folder / "n").mkdir()
    for number in range(20):
        levels = {"reads": 1000 if number < 12 else 900, "odd": 70 if number == 5 else 100}
        levels |= {"late <b>": 5} if number > 3 else {}
        night(cli, f"n/{number}.csv", levels, kernel=f"6.{number // 12}", microcode="0x1")
    return [f"./n/{number}.csv" for number in range(20)]


def test_a_step_is_found_with_its_night_its_size_and_its_cause(cli, nights):
    result = json.loads(cli("history", *nights, "--format", "json").stdout)
    (change,) = result["changes"]
    assert (result["format"], change["workload"], change["config"]) == (1, "reads", "auto")
    assert change["source"] == "./n/12.csv"
    assert change["change_pct"] == pytest.approx(-10, abs=0.5)
    assert change["differences"] == [{"name": "kernel", "before": "6.0", "after": "6.1"}]
    assert "kernel: 6.0 → 6.1" in cli("history", "n").stdout
    assert "No change" in cli("history", "n", "--threshold", 15).stdout
    assert "No change" in cli("history", "n", "--workload", "late*").stdout


def test_the_page_has_a_plot_for_each_series(cli, nights):
    cli("history", *nights, "-o", "h.html")
    page = (cli.folder / "h.html").read_text()
    assert page.count("<img") == 3
    assert "<b>" not in page


def test_a_last_odd_night_and_too_few_nights_are_said(cli, nights):
    said = cli("history", *nights[:13]).stdout
    assert "No change" in said
    assert "newest night stands apart" in said
    assert "too few" in cli("history", nights[0]).stdout


@given(st.integers(0, 999), st.lists(st.integers(5, 20), min_size=2, max_size=4))
def test_large_steps_are_found_exactly(seed, lengths):
    values = np.repeat(np.arange(len(lengths)) % 2 * 0.3, lengths)
    values += np.random.default_rng(seed).normal(0, 0.01, len(values))
    assert find_changes(values, 0.05) == list(np.cumsum(lengths[:-1]))


@pytest.mark.parametrize(
    ("values", "starts"),
    [([5] * 9, []), ([5] * 4 + [6] * 4, [4]), ([5] * 4 + [9] + [5] * 4, []), ([9] + [5] * 7, [])],
)
def test_values_without_noise(values, starts):
    assert find_changes(np.array(values, float)) == starts


@pytest.mark.slow
def test_the_simulation_meets_its_goals():
    subprocess.run([sys.executable, ROOT / "scripts/simulate_nights.py"], check=True)
