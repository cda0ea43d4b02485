"""`report --anova` on a large CSV file, beside R."""

import itertools
import json
import math
import random
from pathlib import Path

from scripts.benchmarks.measuring import MITBENCH, Row, cost_of
from scripts.benchmarks.peers import from_debian

SERIES, CONFIGS, BOOTS, SAMPLES = 1000, 4, 10, 10
_R = """
samples <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
for (series in split(samples, samples$workload)) {
    means <- tapply(series$value, series[c("boot", "config")], mean)
    boots <- data.frame(value = c(means), config = factor(col(means)))
    fit <- aov(value ~ config, boots)
    pairs <- TukeyHSD(fit)$config
    cat(summary(fit)[[1]][1, "Pr(>F)"], pairs[1, "p adj"],
        kruskal.test(value ~ config, boots)$p.value, "\\n")
}
"""


def _write(file: Path, series: int) -> Path:
    chance = random.Random(1)
    with file.open("w") as rows:
        rows.write("workload,config,boot,value,unit\n")
        for number, config, boot in itertools.product(*map(range, (series, CONFIGS, BOOTS))):
            level = 1000 * (1 - config / 100) * chance.gauss(1, 0.02)
            for _ in range(SAMPLES):
                value = level * chance.gauss(1, 0.01)
                rows.write(f"w{number:05d},c{config},{boot + 1},{value:.4f},ops/s\n")
    return file


def analysis(folder: Path) -> list[Row]:
    rscript, small = from_debian("Rscript", "r-base-core"), _write(folder / "small.csv", SERIES)
    (folder / "tests.R").write_text(_R)
    report = [MITBENCH, "report", "--anova", "--format", "json"]
    turns = [
        (cost_of(*report, small), cost_of(rscript, folder / "tests.R", small)) for _ in range(3)
    ]
    own, peer = (
        sorted(side, key=lambda cost: cost.seconds)[1] for side in zip(*turns, strict=True)
    )
    _compare(json.loads(own.stdout)["series"], peer.stdout.splitlines())
    large = cost_of(*report, _write(folder / "large.csv", 10 * SERIES))
    size = f"{SERIES:,} series × {CONFIGS} configs × {BOOTS} boots × {SAMPLES} samples"
    return [
        Row(f"`report --anova --format json` on {size}", own.seconds, "R", peer.seconds, goal=1),
        Row("The same: peak memory", own.megabytes, "the limit", 500, "MB", goal=1),
        Row("Ten times as many series", large.seconds, f"{SERIES:,}", own.seconds, goal=12),
    ]


def _compare(all_series: list[dict], lines: list[str]) -> None:
    """A race counts only if both give the same answers."""
    for series, line in zip(all_series, lines, strict=True):
        tests, pair = series["tests"], series["posthoc"]["tukey"]["pairs"][0]
        own = tests["anova"]["p"], pair["p"], tests["kruskal"]["p"]
        for p, other in zip(own, line.split(), strict=True):
            assert math.isclose(p, float(other), abs_tol=1e-6), (series["workload"], own, line)
