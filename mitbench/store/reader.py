"""Reads a run folder into Samples."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from mitbench.errors import InputError
from mitbench.kernel.status import has_pti
from mitbench.samples import VULNERABILITY, Samples, tidy
from mitbench.store import folder
from mitbench.store.folder import RunInfo
from mitbench.workloads.base import COMPUTE_ONLY

# A sample that failed in part has a row for each number, and one for its failure.
_SAMPLES = """
WITH counted AS (SELECT * FROM samples WHERE NOT warmup AND NOT retried)
SELECT boot, workload, time, tool_version, error, metric, value, unit, better FROM (
    SELECT s.id, m.rowid AS position, boot, workload, finished AS time, tool_version,
           NULL AS error, metric, value, unit, better
    FROM counted s JOIN measurements m ON m.sample = s.id
    UNION ALL
    SELECT id, 0, boot, workload, finished, tool_version, error, NULL, NULL, NULL, NULL
    FROM counted WHERE error IS NOT NULL
) ORDER BY id, position
"""


def read_run(path: Path) -> Samples:
    info = folder.read_info(path)
    boots = {boot["id"]: boot for boot in _query(path, "SELECT * FROM boots ORDER BY id")}
    columns = {number: _boot_columns(boot) for number, boot in boots.items()}
    workloads = {name: _workload_columns(options) for name, options in info.workloads.items()}
    rows = [
        sample | columns[sample["boot"]] | workloads[sample["workload"]]
        for sample in _query(path, _SAMPLES)
    ]
    # The baseline leads, so that an exported CSV has the same one.
    configs = _ranks([info.baseline, *info.configs])
    targets, order = _ranks(info.targets), _ranks(list(info.workloads))
    rows.sort(key=lambda r: (targets[r["target"]], order[r["workload"]], configs[r["config"]]))
    frame = pd.DataFrame(rows, columns=None if rows else ["value"])
    return Samples(tidy(frame), info.name, info.baseline, tuple(_notes(info, [*boots.values()])))


def _ranks(names: list[str]) -> dict[str, int]:
    return {name: rank for rank, name in enumerate(dict.fromkeys(names))}


def _query(path: Path, sql: str) -> list[dict[str, Any]]:
    file = path.absolute() / folder.DATABASE
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as database:
            database.row_factory = sqlite3.Row
            return [dict(row) for row in database.execute(sql)]
    except sqlite3.Error as error:
        raise InputError(f"cannot read {file} ({error}); restore it from a copy") from None


def _workload_columns(options: dict[str, Any]) -> dict[str, str]:
    """`parameters` tells apart two runs' workloads that share nothing but a name."""
    return {"group": options["group"], "parameters": options["parameters"]}


def _boot_columns(boot: dict[str, Any]) -> dict[str, str]:
    facts = json.loads(boot["facts"])
    return {
        "target": boot["target"],
        "config": boot["config"],
        "boot": boot["label"],
        **{name: str(facts[name]) for name in ("kernel", "cpu", "microcode", "cpus", "smt")},
        "pti": "on" if has_pti(facts["cpu_flags"]) else "off",
        "emulated": "yes" if boot["emulated"] else "no",
        "cmdline": facts["cmdline"],
        **{VULNERABILITY + name: text for name, text in facts["vulnerabilities"].items()},
    }


def _notes(info: RunInfo, boots: list[dict[str, Any]]) -> Iterator[str]:
    if not info.finished:
        yield f"The run '{info.name}' has not reached the end of its plan."
    if all(workload.get("compute_only") for workload in info.workloads.values()):
        yield COMPUTE_ONLY
    for boot in boots:
        where = f"{boot['target']}: boot {boot['label']} of {boot['config']}"
        if boot["problem"]:
            yield f"{where} is left out: {boot['problem']}."
        elif not boot["idle"]:
            yield f"{where} was measured while the host was still busy."
