"""Kernels, cores, settings, releases, a hypervisor and a client, on real guests."""

import threading

import pytest
import yaml

from mitbench.lab.image import ensure_image
from mitbench.lab.recipe import Recipe
from tests.guest.machines import FAST, VM, server
from tests.helpers import FLAGS, RATE, command, with_factors

pytestmark = [pytest.mark.guest, pytest.mark.slow]

SECOND_KERNEL = "linux-image-6.12-cloud-amd64"


def test_two_kernels_by_two_core_counts_by_two_sets_of_flags(cli):
    factors = {
        "flags": FLAGS,
        "kernel": {"old": {"kernel": "6.1"}, "new": {"kernel": "6.12"}},
        "cores": {"one": {"cpus": 1}, "two": {"cpus": 2}},
    }
    targets = {"vm": {"qemu": {"packages": [SECOND_KERNEL]}, "idle_timeout": 0}}
    workloads = {"w": command("nproc", metrics=RATE)}
    cli("run", with_factors(cli, factors, targets=targets, workloads=workloads))
    rows = cli.export()
    assert len(rows) == 8
    for row in rows:
        assert row["kernel"].startswith({"old": "6.1.", "new": "6.12."}[row["factor.kernel"]])
        assert float(row["value"]) == int(row["cpus"]) == {"one": 1, "two": 2}[row["factor.cores"]]
        assert row["pti"] == {"off": "off", "auto": "on"}[row["factor.flags"]]


@pytest.mark.parametrize("method", ["grub", "kexec"])
def test_another_kernel_gets_its_own_initrd(cli, method):
    recipe = Recipe(packages=("kexec-tools", SECOND_KERNEL, "udev"))
    with server(recipe) as host:
        before = host.fingerprint()
        target = host.target(allow_reboot=True, idle_timeout=0, boot=method)
        workloads = {"w": command("test -d /run/initramfs")}
        cli(
            "run",
            cli.matrix(
                targets={"t": target}, configs={"c": {"kernel": "6.1"}}, workloads=workloads
            ),
        )
        assert cli.export()[0]["kernel"].startswith("6.1.")
        assert host.fingerprint() == before


def test_settings_return_to_values_that_are_not_the_defaults(cli):
    thp = "/sys/kernel/mm/transparent_hugepage/enabled"
    state = f"cd /proc/sys/vm; cat {thp} dirty_ratio dirty_bytes /sys/devices/system/cpu/online"
    with server() as host:
        host.sh(f"echo madvise >{thp}; echo 33 >/proc/sys/vm/dirty_ratio")
        before = host.sh(state)
        configs = {
            "set": {"cpus": 1, "sysfs": {thp: "never"}, "sysctl": {"vm.dirty_bytes": 1 << 20}},
            "plain": {},
            "refused": {"sysctl": {"vm.swappiness": 9999}},
        }
        matrix = cli.matrix(
            targets={"t": host.target()}, configs=configs, workloads={"w": command(state)}
        )
        said = cli("run", matrix, "--out", "out", code=3).stderr
        assert "vm.swappiness reads '60' after writing '9999' (Invalid argument)" in said
        seen = {file.read_text() for file in cli.folder.glob("out/raw/*/*.stdout")}
        assert seen == {before, "always madvise [never]\n0\n1048576\n0\n"}
        assert host.sh(state) == before


def test_two_releases_and_an_own_image_in_one_matrix(cli):
    own = ensure_image(FAST, print)
    written = own.disk.stat().st_mtime_ns
    shapes = {
        "12": {"release": 12},
        "13": {"release": 13, "cpus": 1, "memory": "768M", "cpu_model": "Nehalem"},
        "own": {"image": str(own.disk), "cpus": 2, "threads": 1},
    }
    targets = {"vm": VM["vm"] | {"identity": str(own.client_key)}}
    configs = {name: {"qemu": shape} for name, shape in shapes.items()}
    workloads = {"w": command("cut -d . -f 1 /etc/debian_version", metrics=RATE)}
    cli("run", cli.matrix(targets=targets, configs=configs, workloads=workloads))
    rows = [
        (row["value"], row["cpus"], "Nehalem" in row["cpu"], row["smt"]) for row in cli.export()
    ]
    assert [row[:3] for row in rows] == [
        ("12.0", "2", False),
        ("13.0", "1", True),
        ("12.0", "2", False),
    ]
    assert (rows[0][3], rows[2][3]) == ("on", "notsupported")
    assert cli.report()["series"][0]["warnings"] == []
    assert own.disk.stat().st_mtime_ns == written


def test_pgbench_with_its_client_outside_the_guest(cli):
    workloads = {"pg": {"kind": "pgbench", "scale": 1, "seconds": 2, "client": "here"}}
    clients = {"here": {"local": True}}
    cli("run", cli.matrix(targets=VM, clients=clients, configs=FLAGS, workloads=workloads))
    assert [row["pti"] for row in cli.export() if row["metric"] == "tps"] == ["off", "on"]


def test_a_hypervisor_and_its_guest(cli):
    """One guest plays the hypervisor. What it writes to its console works the other's buttons."""
    with server() as outer, server() as inner:
        console, done = outer.guest.folder / "console.log", threading.Event()

        def obey():
            obeyed = 0
            while not done.wait(0.2):
                orders = [line for line in console.read_text("latin-1").split() if "order:" in line]
                for order in orders[obeyed:]:
                    inner.guest.pause()
                    if order.endswith("start"):
                        inner.guest.reset()
                        inner.guest.resume()
                obeyed = len(orders)

        threading.Thread(target=obey, daemon=True).start()
        before = outer.fingerprint(), inner.fingerprint()
        commands = {name: f"echo order:{name} >/dev/ttyS0" for name in ("stop", "start")}
        hypervisor = outer.target(idle_timeout=0, **commands)
        configs = yaml.safe_load("""
            guest-off: {cmdline: mitigations=off, hypervisor: mitigations=auto nosmt}
            host-off: {cmdline: mitigations=auto nosmt, hypervisor: mitigations=off}
        """)
        targets = {"g": inner.target(idle_timeout=0, hypervisor=hypervisor)}
        cli("run", cli.matrix(targets=targets, configs=configs), "--yes")
        names = ("pti", "cpus", "hypervisor.pti", "hypervisor.cpus")
        assert [[row[name] for name in names] for row in cli.export()] == [
            ["off", "2", "on", "1"],
            ["on", "1", "off", "2"],
        ]
        assert (outer.fingerprint(), inner.fingerprint()) == before
        done.set()
