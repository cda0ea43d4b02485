"""The probes and `attribute` on the real guest, where PTI costs many times what a call does."""

import json

import pytest

from tests.guest.machines import VM
from tests.helpers import command

pytestmark = [pytest.mark.guest, pytest.mark.slow]


def test_the_probes_show_pti_and_attribute_names_it(cli):
    workloads = {
        "calls": {"kind": "syscalls", "calls": ["getpid", "read", "page-fault"], "seconds": 1},
        "tlb": {"kind": "tlb", "seconds": 0.2, "pages": 500},
    }
    workloads["dd"] = command("dd if=/dev/zero of=/dev/null bs=1 count=5000", counters=True)
    cli("attribute", cli.matrix(targets=VM, workloads=workloads), "--out", "out")
    result = json.loads(cli("attribute", "out", "--format", "json").stdout)
    assert result["workloads"][0]["costs"][0]["mitigation"] == "pti"
    report = cli.report("out")
    assert all(one["calls"]["getpid"] > 0 for one in report["added"] if one["config"] == "all-on")
    assert not any("misses after" in one["metric"] for one in report["aside"])
    calls = [one["mean"] for one in report["aside"] if one["metric"] == "system calls"]
    assert 10_000 < min(calls) <= max(calls) < 11_500
