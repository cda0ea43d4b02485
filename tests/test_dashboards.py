"""What `report` writes for Prometheus, github-action-benchmark and Bencher."""

import json
import subprocess
from contextlib import suppress
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest

from mitbench.lab.guest import free_port
from tests.helpers import served, wait_for
from tests.nights import night

ODD = 'a "b" \\ {c}, é'
COSTS = {"intel": 20, "amd": 5, ODD: -3}


@pytest.fixture
def fleet(cli):
    (cli.folder / "n").mkdir()
    for number, (target, cost) in enumerate(COSTS.items()):
        levels = {"reads": {"off": 1000, "auto": 1000 - 10 * cost}}
        more = {"label.ci.job": ODD, "run_id": f"r{number}", "time": "2026-03-01T02:00:00Z"}
        night(cli, f"n/{number}.csv", levels, noise=0.001, target=target, **more)
    return "n"


@pytest.mark.integration
def test_prometheus_reads_the_export_and_gives_the_cost_by_target(cli, fleet):
    cli("report", fleet, "-o", "web/metrics.prom")
    text = (cli.folder / "web/metrics.prom").read_bytes()
    subprocess.run(["promtool", "check", "metrics"], input=text, check=True)
    # Its stricter parser, that of OpenMetrics, is reached only by a file with times.
    timed = (line if line[:1] == b"#" else line + b" 1772330400" for line in text.splitlines())
    (cli.folder / "timed").write_bytes(b"\n".join(timed) + b"\n")
    backfill = "promtool tsdb create-blocks-from openmetrics timed blocks"
    subprocess.run(backfill.split(), check=True, capture_output=True)
    address = f"127.0.0.1:{free_port()}"

    def ask(query):
        with suppress(OSError):
            url = f"http://{address}/api/v1/query?{urlencode({'query': query})}"
            return json.load(build_opener(ProxyHandler({})).open(url))["data"]["result"]

    with served(cli.folder / "web") as site:
        job = {"job_name": "m", "metrics_path": "/metrics.prom", "scrape_interval": "1s"}
        job["static_configs"] = [{"targets": [site.removeprefix("http://")]}]
        cli.write("p.yml", json.dumps({"scrape_configs": [job]}))
        flags = "--config.file=p.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}"
        with subprocess.Popen(["prometheus", *flags], stderr=subprocess.DEVNULL) as server:
            try:
                wait_for(lambda: ask("mitbench_run"))
                costs, runs = ask("avg by (target) (mitbench_cost_percent)"), ask("mitbench_run")
            finally:
                server.terminate()
    found = {one["metric"]["target"]: float(one["value"][1]) for one in costs}
    assert found == pytest.approx(COSTS, abs=0.3)
    assert {one["metric"]["label_ci_job"] for one in runs} == {ODD}


def test_all_that_github_gets_is_better_when_bigger(cli):
    night(cli, "n.csv", {"wait": {"off": 4, "auto": 5}}, noise=0.001, unit="ms")
    entries = json.loads(cli("report", "n.csv", "--format", "github-benchmark").stdout)
    assert {(one["name"], one["unit"]): one["value"] for one in entries} == pytest.approx(
        {
            ("wait (off)", "1/ms"): 0.25,
            ("wait (auto)", "1/ms"): 0.2,
            ("wait (auto against off)", "% of the baseline"): 80,
        },
        rel=0.01,
    )


def test_bencher_gets_values_and_costs_in_either_version(cli, fleet):
    old, new = (
        json.loads(cli("report", fleet, "--format", n).stdout) for n in ("bencher", "bencher-v1")
    )
    own = old["intel: reads (auto)"]
    cost = own["cost-percent"]
    assert 19 < cost["lower_value"] < cost["value"] < cost["upper_value"] < 21
    assert own["ops/s, higher is better"]["value"] == pytest.approx(800, rel=0.01)
    assert new["intel: reads (auto)"] == [{"measures": own}]


@pytest.mark.parametrize(
    ("command", "is_odd"),
    [
        ("export n -o x.json", True),
        ("export n -o x.tsv", True),
        ("export n -o x.CSV", False),
        ("report n --format json -o x.csv", True),
        ("report n -o x.yaml", True),
        ("report n --format bencher -o x.json", False),
        ("report n --format wide-csv -o x.csv", False),
        ("history n --format text -o x.html", True),
        ("schema -o x.yaml", True),
    ],
)
def test_an_ending_that_names_another_format_gets_a_warning(cli, fleet, command, is_odd):
    assert ("though its ending says" in cli(*command.split()).stderr) == is_odd
