"""Every knob that the guest has, and a real search."""

import json

import pytest

from mitbench.knobs.catalogue import KNOBS
from tests.guest.machines import server
from tests.helpers import command, stored

pytestmark = [pytest.mark.guest, pytest.mark.slow]

CPU, THP = "/sys/devices/system/cpu", "/sys/kernel/mm/transparent_hugepage/enabled"
SYSCTLS = "vm/stat_interval kernel/perf_event_max_sample_rate kernel/randomize_va_space"
OWNERS_VALUES = f"""
cd /proc/sys; echo 3 >vm/stat_interval; echo 777 >kernel/perf_event_max_sample_rate
echo 1 >kernel/randomize_va_space; echo madvise >{THP}
"""
STATE = f"cd /proc/sys; cat {SYSCTLS} {THP} {CPU}/smt/control {CPU}/online"
# A reboot would lose these two, so they are checked without one.
MORE = "; awk 'NR > 1 { print $1, $5 }' /proc/swaps; cat /proc/irq/4/smp_affinity_list"
LATER = [name for name, knob in KNOBS.items() if not knob.at_boot]


def seen(cli, out):
    return next(cli.folder.glob(f"{out}/raw/0*/*.stdout")).read_text().splitlines()


def test_every_knob_is_set_and_returns_to_the_owners_value(cli):
    with server(arguments=("-smp", "6,cores=3,threads=2")) as host:
        host.sh(f"""{OWNERS_VALUES}
echo 0-3 >/proc/irq/4/smp_affinity_list
dd if=/dev/zero of=/swap bs=1M count=16; chmod 600 /swap; mkswap /swap; swapon -p 7 /swap""")
        target = {"t": host.target(allow_dangerous=True, allow_reboot=True, idle_timeout=0)}
        before, files = host.sh(STATE + MORE), host.fingerprint()

        def run(out, knobs, script):
            keys = {"targets": target, "configs": {"a": {}}, "workloads": {"w": command(script)}}
            return cli("run", cli.matrix(knobs=knobs, **keys), "--out", out).stderr

        said = run("later", LATER, f"{STATE}{MORE}; nice; ionice; dmesg | grep -c drop_caches")
        assert "skipping governor, min-frequency, turbo-off, boost-off" in said
        assert seen(cli, "later") == [
            *("20", "1", "0", "always madvise [never]", "off", "0,4", "0"),
            *("-20", "realtime: prio 0", "1"),
        ]
        assert host.sh(STATE + MORE) == before

        host.sh("swapoff /swap")
        before = host.sh(STATE)
        booted = f"cat {CPU}/isolated {CPU}/nohz_full /proc/sys/kernel/watchdog /proc/self/cpuset"
        run(
            "all",
            list(KNOBS),
            f"{booted}; taskset -p $$ | cut -d : -f 2; cat {CPU}/online /proc/cmdline",
        )
        *values, cmdline = seen(cli, "all")
        assert values == ["4", "4", "0", "/mitbench", " 10", "0,4"]
        assert {"rcu_nocbs=4", "idle=poll"} <= set(cmdline.split())
        assert (host.sh(STATE), host.fingerprint()) == (before, files)

        cli.write("t.yaml", "format: 1\nknobs: [isolation, aslr-off]")
        assert "taskset -c 4" in cli("tune", "m.yaml", "--apply", "t.yaml").stdout
        both = f"cat {CPU}/isolated /proc/sys/kernel/randomize_va_space"
        assert host.sh(both) == "4\n0\n"
        cli("restore", "m.yaml")
        assert (host.sh(both), host.fingerprint()) == ("\n1\n", files)


def test_a_search_with_reboots(cli):
    with server() as host:
        before = host.fingerprint()
        targets = {"t": host.target(allow_reboot=True, idle_timeout=0)}
        workloads = {"w": command("dd if=/dev/zero of=/dev/null bs=1 count=500")}
        matrix = cli.matrix(targets=targets, configs={"a": {}}, workloads=workloads, seed=1)
        result = json.loads(
            cli("tune", matrix, "--fast", "--out", "out", "--format", "json").stdout
        )
        assert {arm["name"] for arm in result["arms"]} == {"winner", "untuned", "pyperf", "llvm"}
        assert all(arm["between"]["deviation_pct"] > 0 for arm in result["arms"])
        boots = stored(cli.folder / "out", "boots")
        assert not any(boot["problem"] for boot in boots)
        searching = boots[: result["trials"]]
        assert 0 < sum(boot["reboot_seconds"] is not None for boot in searching) <= 4
        assert host.fingerprint() == before
