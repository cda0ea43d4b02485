"""Unattended runs, and the recipes under configs/nightly."""

import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import threading
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import yaml

from mitbench.cli.options import Duration
from tests.helpers import RATE, ROOT, command, is_running, wait_for
from tests.nights import night

RECIPES = ROOT / "configs/nightly"


def rounds_of(cli):
    return Counter(row["config"] for row in cli.export())


def test_max_time_ends_after_a_whole_round_and_resume_goes_on(cli):
    matrix = cli.matrix(workloads={"w": command("sleep 0.01")}, boots=3)
    assert "after 1 round" in cli("run", matrix, "--max-time", "0.01s").stderr
    assert rounds_of(cli) == {"a": 1, "b": 1}
    assert "--max-time ended it" in " ".join(cli.report()["warnings"])
    cli("run", matrix, "--resume", "--max-time", "1h30m")
    assert rounds_of(cli) == {"a": 3, "b": 3}
    assert "--max-time" not in " ".join(cli.report()["warnings"])
    assert "such as 90s" in cli("run", matrix, "--max-time", "soon", code=2).stderr


@pytest.mark.parametrize("other", [1000, 500])
@pytest.mark.integration
def test_precision_stops_on_width_however_small_p_is(cli, other):
    def matrix():
        configs = {"a": {"env": {"N": "1000"}}, "b": {"env": {"N": str(other)}}}
        swinging = command("echo $((N + N / 50 * (MITBENCH_ROUND % 2)))", metrics=RATE)
        return cli.matrix(configs=configs, workloads={"w": swinging}, boots=2)

    def half_width(*filters):
        one = cli.report(*filters)["series"][0]["comparisons"][0]
        return (one["high_pct"] - one["low_pct"]) / 2

    wanted = 1.2 * other / 1000
    cli("run", matrix(), "--precision", wanted)
    last = rounds_of(cli)["a"]
    assert rounds_of(cli) == {"a": last, "b": last}
    assert half_width() <= wanted < half_width("--where", f"boot!={last}")
    cli("run", matrix(), "--resume")
    assert rounds_of(cli)["a"] == last
    said = cli("run", matrix(), "--precision", 0.01, "--max-boots", 4).stderr
    assert "not reached in 4 rounds" in said
    assert rounds_of(cli)["a"] == 4


@pytest.fixture
def job(cli, sshd):
    """The recipe's folder, as a clone, with a target whose speed is in the file `speed`."""
    subprocess.run("git init -q --bare origin && git clone -q origin job", shell=True, check=True)
    target = sshd.target | {"identity": "keys/bench", "known_hosts": "keys/hosts"}
    script = f"cd {cli.folder}; sh ./hook; echo $(($(cat speed) + MITBENCH_ROUND))"
    workloads = {"w": command(script, metrics=RATE)}
    cli.matrix("job/matrix.yaml", targets={"db1": target}, workloads=workloads, boots=3)
    cli.write("hook", "")
    cli.write("speed", "1000")
    git = "git -c user.name=t -c user.email=t@example.invalid"
    subprocess.run(
        f"git add . && {git} commit -qm m && git push -q", shell=True, cwd="job", check=True
    )
    env = os.environ | {
        "PATH": f"{cli.folder}:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "SSH_KEY": sshd.identity.read_text().strip(),
        "KNOWN_HOSTS": str(sshd.known_hosts),
        "REFERENCE_NIGHTS": "2",
        "GITHUB_STEP_SUMMARY": str(cli.folder / "summary.md"),
    }
    script = RECIPES / "nightly.sh"
    return lambda step, **more: subprocess.Popen([script, step, "db1"], cwd="job", env=env | more)


def test_the_nightly_script_over_five_nights(cli, job):
    def a_night(speed):
        cli.write("speed", str(speed))
        assert job("measure").wait() == 0
        return job("gate").wait()

    def published():
        assert job("publish").wait() == 0
        listing = "git -C origin ls-tree -r mitbench-nights --name-only reference"
        return subprocess.check_output(listing.split(), text=True).split()

    assert [a_night(1000), a_night(990)] == [0, 0]
    pinned = published()
    assert len(pinned) == 2
    assert a_night(985) == 0
    assert a_night(800) == 1
    assert "# Gate failed" in (cli.folder / "summary.md").read_text()
    assert published() == pinned
    assert [job(step).wait() for step in ("restore", "report", "accept")] == [0, 0, 0]
    for name in ("gate.xml", "report.html", "history.html"):
        assert (cli.folder / "job/out/db1" / name).exists()
    assert len(published()) == 1
    assert a_night(800) == 0
    assert not (cli.folder / "job/keys/bench").exists()

    # A runner that has lost everything gets it back, and the checkout's branch has no new commit.
    assert len(published()) == 2
    for name in ("nights", "reference"):
        shutil.rmtree(cli.folder / "job" / name)
    assert job("fetch").wait() == 0
    assert [len([*cli.folder.glob(f"job/{n}/db1/*")]) for n in ("nights", "reference")] == [5, 2]
    assert subprocess.check_output(["git", "-C", "job", "rev-list", "--count", "HEAD"]) == b"1\n"


def test_the_first_night_of_the_script_catches_a_slower_config_and_tells_a_person(cli, job):
    cli.write("hook", "echo $((1000 - 100 * $(echo $MITBENCH_CONFIG | grep -c b))) >speed")
    assert [job(step).wait() for step in ("fetch", "measure", "gate")] == [0, 0, 1]
    assert "<failure" in (cli.folder / "job/out/db1/same-night.xml").read_text()
    assert job("notify").wait() == 2
    cli.write("sendmail", "#!/bin/sh\ncat >../mail").chmod(0o755)
    with listening() as (address, bodies):
        assert job("notify", MAILTO="me", NOTIFY_URL=address).wait() == 0
    assert (
        "To: me\nSubject: mitbench: the night of db1 has failed"
        in (cli.folder / "mail").read_text()
    )
    assert "db1 has failed" in json.loads(bodies[0])["text"]


@contextmanager
def listening():
    bodies = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", bodies


def test_a_cancelled_job_restores_its_target(cli, job):
    cli.write("hook", "echo $$ >pid.new; mv pid.new pid; exec sleep 600")
    process = job("measure")
    wait_for((cli.folder / "pid").exists)
    process.send_signal(signal.SIGTERM)
    assert process.wait(60) == 143
    assert not is_running((cli.folder / "pid").read_text())
    assert not (cli.folder / "state/mitbench").exists()


def test_a_job_that_finds_its_target_busy_leaves_that_run_alone(cli, sshd, job):
    slow = {"w": command(f"cd {cli.folder}; touch begun; until [ -e go ]; do sleep 0.1; done")}
    theirs = cli.start("run", cli.matrix(targets={"db1": sshd.target}, workloads=slow))
    wait_for((cli.folder / "begun").exists)
    assert [job(step).wait() for step in ("measure", "restore")] == [2, 0]
    cli.write("go", "")
    assert theirs.wait(60) == 0


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_the_github_recipe_passes_actionlint():
    subprocess.run(["actionlint", RECIPES / "github.yml"], check=True)


def test_every_recipe_always_restores(cli):
    cli("check", "--offline", RECIPES / "matrix.yaml")
    github, gitlab = (yaml.safe_load((RECIPES / f"git{n}.yml").read_text()) for n in ("hub", "lab"))
    steps = github["jobs"]["measure"]["steps"]
    assert [step["if"] for step in steps if "sh restore" in step.get("run", "")] == ["always()"]
    assert "sh restore" in gitlab["nightly"]["after_script"][0]
    service = (RECIPES / "mitbench-nightly@.service").read_text()
    assert "ExecStopPost=/bin/sh nightly.sh restore" in service


def test_the_recipes_keep_to_what_their_systems_need():
    for unit in RECIPES.glob("mitbench-*"):
        # That would turn db-1 into db/1.
        assert "%I" not in unit.read_text()
    assert "OnFailure=mitbench-failed@%i" in (RECIPES / "mitbench-nightly@.service").read_text()
    job = yaml.safe_load((RECIPES / "gitlab.yml").read_text())["nightly"]
    limits = (
        job["timeout"],
        *(job["variables"][f"RUNNER_{n}SCRIPT_TIMEOUT"] for n in ("", "AFTER_")),
    )
    whole, *parts = (Duration().convert(one, None, None) for one in limits)
    assert (sum(parts) < whole, bool(job["tags"]), "cache" in job) == (True, True, False)
    assert not re.search("uses: .*(setup-python|cache|@v4)", (RECIPES / "github.yml").read_text())


def test_the_fleet_step_gives_one_summary_and_one_page_for_unlike_targets(cli):
    """Twelve nights each, of which ten are the reference. The last is dearer on one target."""
    fleet = {"xeon": (9000, ["nosmt"]), "epyc": (14000, ["nosmt"]), "graviton": (600, [])}
    for target, (speed, more) in fleet.items():
        for folder in ("nights", "reference"):
            (cli.folder / folder / target).mkdir(parents=True)
        for number in range(12):
            luck = speed * random.Random(f"{target}{number}").gauss(1, 0.04)
            cost = 0.18 if (target, number) == ("epyc", 11) else 0.1
            levels = {"off": luck, "auto": luck * (1 - cost)} | dict.fromkeys(more, luck * 0.7)
            name = night(cli, f"nights/{target}/{number:02}.csv", {"w": levels}, target=target)
            if number < 10:
                shutil.copy(name, f"reference/{target}")
    env = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "COST_OVER": "off"}
    env["GITHUB_STEP_SUMMARY"] = ""
    done = subprocess.run(
        [RECIPES / "nightly.sh", "fleet", *fleet], env=os.environ | env, check=False
    )
    summary, page = ((cli.folder / "out" / n).read_text() for n in ("summary.md", "trends.html"))
    assert (done.returncode, summary.count("# Gate ")) == (1, 1)
    assert "against 10 references for each target" in summary
    assert "The mitigations got dearer in epyc: w." in summary
    assert "History of 12 nights on each of 3 targets" in page
    assert all(f"{target}: w" in page for target in fleet)
