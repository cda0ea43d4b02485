"""`bisect` among commits that repackage the guest's real kernel, each with a word changed in it."""

import base64
import json
import struct
import subprocess

import pytest

from tests.guest.machines import server
from tests.helpers import command, stored

pytestmark = [pytest.mark.guest, pytest.mark.slow]

# Each makes the kernel take a word of the guest's own command line for another.
WORDS = {
    "without-pti": (b"nopti", b"quiet"),
    "slab-debugging": (b"slub_debug", b"net.ifname"),
    "panics": (b"/sbin/init", b"/bin/false"),
}
# What slab debugging costs in time is lost in the emulator's noise.
SLAB_MEMORY = command(
    "grep SUnreclaim /proc/meminfo",
    metrics={"slab": {"after": "SUnreclaim:", "unit": "kB", "better": "lower"}},
)
BUILD = """rm -rf p; mkdir -p p/DEBIAN p/boot; chmod 755 p/DEBIAN
cp "$MITBENCH_TREE/../$(cat kind)" p/boot/vmlinuz-test
printf '%s\\n' Package:k Version:1 Architecture:all Maintainer:m Description:d >p/DEBIAN/control
dpkg-deb -Znone -b p ../linux-image-test.deb"""


def patched(image, old, new):
    """A bzImage's header says where its LZ4 payload lies, which ends in its unpacked size."""
    offset, length = struct.unpack_from("<II", image, 0x248)
    start = (image[0x1F1] + 1) * 512 + offset
    plain = subprocess.check_output(["lz4", "-dc"], input=image[start : start + length - 4])
    assert old + b"\0" in plain
    packed = subprocess.check_output(
        ["lz4", "-lc12"], input=plain.replace(old + b"\0", new + b"\0")
    )
    assert len(packed) <= length - 8
    return image[:start] + packed.ljust(length - 4, b"\0") + image[start + length - 4 :]


@pytest.mark.parametrize(
    ("kinds", "culprit", "workload", "loss", "cause"),
    [
        (
            ["without-pti"] * 4 + ["panics"] * 2 + ["without-pti"] + ["stock"] * 3,
            7,
            {"kind": "stress-ng", "stressor": "null", "seconds": 3},
            50,
            "mitigation",
        ),
        (["stock"] * 3 + ["slab-debugging"] * 5, 3, SLAB_MEMORY, 10, "other"),
    ],
    ids=["mitigation", "other"],
)
def test_a_planted_step_is_found_and_explained(cli, kinds, culprit, workload, loss, cause):
    with server(cpus=1) as host:
        image = base64.b64decode(host.sh("base64 /boot/vmlinuz-*"))
        subprocess.run(["git", "init", "-q", "tree"], check=True)
        git = "git -C tree -c user.name=t -c user.email=t@example.invalid"
        for kind in set(kinds):
            (cli.folder / kind).write_bytes(
                patched(image, *WORDS[kind]) if kind in WORDS else image
            )
        for number, kind in enumerate(kinds):
            cli.write("tree/kind", kind)
            commit = f"{git} add kind && {git} commit -q --allow-empty -m 'change {number}'"
            subprocess.run(commit, shell=True, check=True)
        before = host.fingerprint(), host.sh("ls /lib/modules")
        file = cli.matrix(targets={"t": host.target(idle_timeout=0)}, workloads={"w": workload})
        words = (
            "--git",
            "tree",
            "--good",
            f"HEAD~{len(kinds) - 1}",
            "--bad",
            "HEAD",
            "--loss",
            loss,
        )
        print(cli("bisect", file, *words, "--build", BUILD, "--out", "out", "--yes").output)
        said = json.loads(cli("bisect", "out", "--format", "json").stdout)
        assert (said["subject"], said["why"]["cause"]) == (f"change {culprit}", cause)
        assert ("meltdown" in said["status"], bool(said["skipped"])) == (cause == "mitigation",) * 2
        assert said["boots"] == len(stored(cli.folder / "out", "boots"))
        assert (host.fingerprint(), host.sh("ls /lib/modules")) == before
