"""One matrix for unlike targets, labels, and the parts of a matrix."""

import json
import random
from collections import Counter

import pytest

from mitbench.durations import seconds_in
from mitbench.matrix.load import load_matrix
from tests.helpers import RATE, command, with_factors

LOCAL = {"local": True}
TWO = {"rate": {"after": "rate", "unit": "ops/s"}, "p99": {"after": "p99", "unit": "ms"}}


def test_a_config_runs_only_on_its_targets_and_scripts_know_theirs(cli):
    hook = f"echo $MITBENCH_TARGET $N >>{cli.folder}/seen"
    targets = {
        "x86": LOCAL | {"env": {"N": "100"}, "before": hook},
        "arm": LOCAL | {"env": {"N": "200"}, "after": hook},
    }
    configs = {"a": {}, "smt": {"targets": "x86", "env": {"N": "7"}}}
    script = "case $MITBENCH_TARGET in x86 | arm) echo $N ;; esac"
    workloads = {"w": command(script, metrics=RATE, env={"N": "1"}, setup='[ "$N" != 1 ]')}
    matrix = cli.matrix(targets=targets, configs=configs, workloads=workloads, boots=2)
    assert "on x86" in cli("run", matrix, "--out", "run").stderr
    assert Counter((r["target"], r["config"], float(r["value"])) for r in cli.export("run")) == {
        ("x86", "a", 100): 2,
        ("x86", "smt", 7): 2,
        ("arm", "a", 200): 2,
    }
    assert sorted((cli.folder / "seen").read_text().splitlines()) == ["arm 200", "x86 100"]
    cli("gate", "run", "--budget", 95)


def test_a_target_without_a_config_that_needs_a_boot_is_not_rebooted(cli):
    targets = {"me": LOCAL, "db": {"ssh": "db.example", "pool": "dbs"}}
    configs = {"stock": {}, "nosmt": {"cmdline": "nosmt", "targets": ["dbs"]}}
    matrix = load_matrix(cli.matrix(targets=targets, configs=configs))
    assert [matrix.of_target(n).needs_reboot for n in ("me", "db", "dbs")] == [False, True, True]
    cli("run", matrix.file, "--target", "me")


@pytest.mark.parametrize(
    ("configs", "said"),
    [
        ({"a": {}, "b": {"targets": "amr"}}, "there is no target 'amr'. Did you mean 'arm'?"),
        ({"a": {"targets": "arm"}, "b": {}}, "its baseline a does not apply to x86"),
        ({"a": {"targets": "arm"}}, "targets.x86: no config applies to it"),
        ({"a": {}, "b": {"budget": 100}}, "configs.b.budget"),
    ],
)
def test_configs_that_do_not_fit_their_targets_are_refused(cli, configs, said):
    matrix = cli.matrix(targets={"x86": LOCAL, "arm": LOCAL}, configs=configs)
    assert said in cli("check", "--offline", matrix, code=2).stderr


def test_a_combination_of_levels_applies_where_all_of_them_do(cli):
    factors = {"f": {"a": {}, "b": {"targets": ["x", "y"]}}, "g": {"c": {}, "d": {"targets": "y"}}}
    matrix = load_matrix(with_factors(cli, factors, targets=dict.fromkeys("xyz", LOCAL)))
    assert [len(matrix.of_target(name).configs) for name in "xyz"] == [2, 4, 1]


def test_the_most_particular_limit_holds(cli):
    targets = {"x": LOCAL | {"budget": 40}, "y": LOCAL}
    configs = {"a": {}, "b": {}, "c": {"budget": "30%"}}
    script = "echo rate 100; echo p99 5"
    workloads = {
        "plain": command(script, metrics=TWO),
        "own": command(script, metrics=TWO, budget=20),
        "each": command(script, metrics=TWO, budget={"p*": 10, "latncy": 1}),
    }
    cli(
        "run",
        cli.matrix(targets=targets, configs=configs, workloads=workloads, boots=2),
        "--out",
        "r",
    )
    cli("export", "r", "-o", "r.csv")

    def limits(*arguments):
        checks = json.loads(cli("gate", *arguments, "--format", "json").stdout)["checks"]
        return {"{target} {workload} {metric} {config}".format(**c): c["limit_pct"] for c in checks}

    found = limits("r", "--budget", 50)
    assert found == limits("r.csv", "--budget", 50)
    assert found.items() >= {
        ("y plain rate b", 50),
        ("x plain rate b", 40),
        ("x own rate b", 20),
        ("x own rate c", 30),
        ("x each p99 c", 10),
        ("x each rate b", 40),
    }
    assert "y plain rate b" not in limits("r")
    assert limits("r", "--budget", "c=7", "--budget", "own/p99=8")["x own p99 c"] == 8
    said = cli("gate", "r", "--budget", "nosmt=5").stdout
    assert ("names 'latncy'" in said, "--budget names 'nosmt'" in said) == (True, True)


def test_a_part_of_a_matrix_is_measured_with_its_labels_and_resumes(cli):
    workloads = {name: command("echo 5", metrics=RATE) for name in ("read", "write", "reopen")}
    labels = {"Build": "0017", "commit": "old"}
    matrix = cli.matrix(configs={name: {} for name in "abc"}, workloads=workloads, labels=labels)
    part = "--workload", "re*", "--config", "c", "--label", "commit=1e5=x"
    assert "build=0017 and commit=1e5=x" in cli("run", matrix, *part, "--out", "r").stdout
    cli("run", matrix, "--out", "r", "--resume", "--boots", 2)
    cli("run", matrix, "--out", "r", "--resume", *part)
    rows = cli.export("r")
    assert Counter((row["workload"], row["config"]) for row in rows) == {
        (workload, config): 2 for workload in ("read", "reopen") for config in "ac"
    }
    cli("export", "r", "-o", "r.csv")
    (run,) = cli.report("r.csv")["runs"]
    assert run["labels"] == {"build": "0017", "commit": "1e5=x"}
    assert run["id"] == json.loads((cli.folder / "r/run.json").read_text())["id"]
    assert run["time"][:19] == min(row["time"] for row in rows)[:19]
    assert cli.report("r")["series"][0]["values"] == {"a": [5, 5], "c": [5, 5]}
    cli("gate", "r", "--budget", 5)
    for other in (("--config", "b"), ("--label", "commit=new")):
        assert (
            "began with another"
            in cli("run", matrix, "--out", "r", "--resume", *other, code=2).stderr
        )


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--workload", "ww"), "has no workload 'ww'"),
        (("--config", "z"), "has no config 'z'"),
        (("--label", "commit"), "is no NAME=VALUE"),
        (("--label", "commit="), "1 to 200"),
        (("--label", "=x"), "a label's name"),
    ],
)
def test_a_bad_part_or_label_is_refused(cli, flags, said):
    assert said in cli("run", cli.matrix(), *flags, code=2).stderr
    assert not (cli.folder / "results").exists()


def test_every_time_in_a_matrix_may_have_a_unit(cli):
    times = dict.fromkeys(("reboot", "hook", "fallback", "idle"), "1m30s")
    target = {"ssh": "db.example"} | {f"{name}_timeout": time for name, time in times.items()}
    workloads = {
        "a": {"kind": "pgbench", "seconds": "2 min", "warm_seconds": "0s", "timeout": "1h"},
        "b": {"kind": "syscalls", "seconds": "500ms"},
    }
    matrix = load_matrix(cli.matrix(targets={"db": target}, workloads=workloads))
    assert {getattr(matrix.targets["db"], f"{name}_timeout") for name in times} == {90}
    a, b = matrix.workloads.values()
    assert (a.seconds, a.warm_seconds, a.timeout, b.seconds) == (120, 0, 3600, 0.5)
    bad = cli.matrix(workloads={"w": command("true", timeout="30 parsecs")})
    assert "such as 90s" in cli("check", "--offline", bad, code=2).stderr


def test_a_time_is_the_sum_of_its_parts():
    chance, units = (
        random.Random(1),
        {"d": 86400, "H": 3600, "m": 60, " min": 60, "s": 1, "ms": 1e-3},
    )
    for _ in range(200):
        parts = [(chance.randrange(4000) / 4, unit) for unit in chance.sample([*units], 3)]
        text = chance.choice(["", " "]).join(f"{number:g}{unit}" for number, unit in parts)
        assert seconds_in(text) == pytest.approx(sum(n * units[unit] for n, unit in parts))
