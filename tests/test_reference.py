"""Published results, reproduced through the command line. tests/data/README.md has the credits."""

import json
import statistics

import pytest
from pytest import approx

from tests.helpers import DATA, Cli, read_rows

REFERENCE = DATA / "reference"


def table(name):
    return read_rows((REFERENCE / name).read_text())


def report(name, *options):
    return json.loads(Cli(None)("report", REFERENCE / name, "--format", "json", *options).stdout)


@pytest.fixture(scope="module")
def havlik():
    methods = ("--posthoc", "duncan", "--posthoc", "scheffe", "--posthoc", "dscf")
    series = report("havlik-samples.csv", "--anova", *methods)["series"]
    assert len(series) == 16
    return lambda row: next(
        one
        for one in series
        if (one["target"], one["workload"]) == (row["target"], row["workload"])
    )


def test_sas_anova_and_levene(havlik):
    for row in table("havlik-sas-tests.csv"):
        tests = havlik(row)["tests"]
        if row["exact"] == "yes":
            assert tests["anova"]["f"] == approx(float(row["anova_f"]), abs=0.01)
            assert tests["levene"]["f"] == approx(float(row["levene_f"]), abs=0.01)
            assert tests["levene"]["p"] == approx(float(row["levene_p"]), abs=0.0005)
        else:
            assert tests["anova"]["f"] == approx(float(row["anova_f"]), rel=0.01)


def test_sas_letter_groups(havlik):
    for row in table("havlik-sas-letters.csv"):
        assert havlik(row)["posthoc"][row["method"]]["letters"][row["config"]] == row["letters"]


def test_r_tests(havlik):
    for row in table("havlik-r-tests.csv"):
        tests = havlik(row)["tests"]
        for name, statistic in (("anova", "f"), ("welch", "f"), ("kruskal", "h")):
            assert tests[name][statistic] == approx(float(row[f"{name}_{statistic}"]), rel=1e-6)
        for name in ("anova", "welch", "kruskal", "shapiro"):
            assert tests[name]["p"] == approx(float(row[f"{name}_p"]), abs=1e-4)


def pair(posthoc, a, b):
    found = next(one for one in posthoc["pairs"] if {one["a"], one["b"]} == {a, b})
    if found["a"] == a or found["low"] is None:
        return found
    return found | {"diff": -found["diff"], "low": -found["high"], "high": -found["low"]}


def test_r_tukey(havlik):
    for row in table("havlik-r-tukey.csv"):
        ours = pair(havlik(row)["posthoc"]["tukey"], row["a"], row["b"])
        low, high = float(row["low"]), float(row["high"])
        assert ours["diff"] == approx(float(row["diff"]), rel=1e-6, abs=1e-9)
        assert [ours["low"], ours["high"]] == approx([low, high], abs=1e-3 * (high - low))
        assert ours["p"] == approx(float(row["p"]), abs=1e-4)


def test_kruskal_wallis_with_dscf(havlik):
    series = havlik({"target": "i7-4790K-physical", "workload": "hackbench-16-thread"})
    assert series["tests"]["kruskal"]["h"] == approx(22.51, abs=0.005)
    for a, b, p in [
        ("auto", "Spe=on", 0.0385),
        ("auto", "Mel=on", 0.0407),
        ("auto", "off", 0.0385),
        ("Spe=on", "Mel=on", 0.0023),
        ("Spe=on", "off", 0.9977),
        ("Mel=on", "off", 0.0037),
    ]:
        assert pair(series["posthoc"]["dscf"], a, b)["p"] == approx(p, abs=0.003)


def test_ec2_has_changes_but_no_p_value():
    result = report("ec2-unixbench.csv", "--anova")
    (summary,) = result["summary"]
    assert (round(summary["change_pct"], 1), summary["low_pct"]) == (-25.3, None)
    changes = {one["workload"]: one["comparisons"][0] for one in result["series"]}
    assert round(changes["syscall"]["change_pct"], 1) == -59.7
    assert {one["p"] for one in changes.values()} == {None}
    assert {test["p"] for one in result["series"] for test in one["tests"].values()} == {None}


def test_heidlers_cost_per_call():
    calls = {s["workload"]: s["comparisons"][0] for s in report("heidler-syscalls.csv")["series"]}
    assert round(calls["getpid"]["value_change_pct"], 2) == 163.67
    assert calls["getpid"]["change_pct"] == approx((311 / 820 - 1) * 100)
    added = [call["difference"] for name, call in calls.items() if name != "fork"]
    assert (min(added), round(statistics.mean(added), 2)) == (454, 524.58)
    assert round(statistics.stdev(added), 1) == 41.0
