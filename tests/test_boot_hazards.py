"""What can keep a host from coming back, and is said before the first reboot."""

import json
from base64 import urlsafe_b64encode

import pytest

from mitbench.boot.encrypted import CMDLINE_PCRS, IMAGE_PCRS, Disk, Unlocking
from tests.helpers import command
from tests.simulated import at_script

BY_ITSELF, BY_A_PERSON, SEALED, UNKNOWN = Unlocking
APT = 'a(ssssuu) 2 "sleep" "UPower" "idle" "block" 0 7 "idle:shutdown" "APT" "an \\"upgrade\\"" '


def tpm(*pcrs, **keys):
    return json.dumps({"type": "systemd-tpm2", "tpm2-pcrs": pcrs} | keys)


def header(pin, **keys):
    text = json.dumps({"clevis": {"pin": pin, pin: keys}})
    return urlsafe_b64encode(text.encode()).decode().rstrip("=")


def clevis(pin, **keys):
    return json.dumps({"type": "clevis", "jwe": {"protected": header(pin, **keys)}})


SHARES = [header("tang") + ".a.b", header("tpm2", pcr_ids="8") + ".a.b"]


@pytest.mark.parametrize(
    ("key", "options", "tokens", "way"),
    [
        ("", "", "", BY_A_PERSON),
        ("none", "luks,discard", "", BY_A_PERSON),
        ("none", "luks,noauto", "", BY_ITSELF),
        ("/etc/key", "luks", "", BY_ITSELF),
        ("disks", "luks,keyscript=decrypt_keyctl", "", BY_A_PERSON),
        ("root", "luks,keyscript=decrypt_derived", "", BY_ITSELF),
        ("-", "fido2-device=auto", '{"type": "systemd-fido2"}', BY_A_PERSON),
        ("none", "tpm2-device=auto", tpm(7), BY_ITSELF),
        ("none", "tpm2-device=auto", tpm(7, 12), SEALED),
        ("none", "", tpm(0, 8), SEALED),
        ("none", "tpm2-device=auto", f"{tpm(9)}\n{tpm(7)}", BY_ITSELF),
        ("none", "tpm2-device=auto", tpm(7, **{"tpm2-pin": True}), BY_A_PERSON),
        ("none", "tpm2-device=auto", tpm(tpm2_pubkey_pcrs=[11]), BY_ITSELF),
        ("none", "tpm2-device=auto", "", UNKNOWN),
        ("none", "tpm2-device=auto", "{damaged", UNKNOWN),
        ("none", "tpm2-device=auto", tpm(tpm2_pcrlock=True), UNKNOWN),
        ("/sealed.key", "tpm2-device=auto,tpm2-pcrs=7+8", "", SEALED),
        ("none", "", clevis("tang"), BY_ITSELF),
        ("none", "", clevis("tpm2", pcr_ids="7,9"), SEALED),
        ("none", "", clevis("sss", t=1, jwe=SHARES), BY_ITSELF),
        ("none", "", clevis("sss", t=2, jwe=SHARES), SEALED),
    ],
)
def test_how_a_disk_unlocks_under_other_flags(key, options, tokens, way):
    assert Disk("root", key, options, tokens).unlocking(CMDLINE_PCRS) is way


def test_pcrlock_and_another_kernel_count_too():
    policy = json.dumps({"pcrValues": [{"pcr": 4}, {"pcr": 7}]})
    disk = Disk("root", "none", "", tpm(tpm2_pcrlock=True), policy)
    assert disk.unlocking(CMDLINE_PCRS) is BY_ITSELF
    assert disk.unlocking(CMDLINE_PCRS | IMAGE_PCRS) is SEALED


@pytest.fixture
def host(make_host):
    return make_host("simulated")


def matrix(cli, run="true", **target):
    targets = {"t": {"ssh": "simulated", "idle_timeout": 0} | target}
    return cli.matrix(targets=targets, configs={"off": "nopti"}, workloads={"w": command(run)})


def test_a_sealed_disk_is_refused_even_under_yes_until_the_target_allows_it(cli, host):
    # The initramfs has opened it, and crypttab does not name it.
    host.write("block-devices", "/dev/mapper/vg-root lvm\n/dev/mapper/sys crypt\n/dev/sda3 part\n")
    dump = "printf 'Tokens:\\n  0: systemd-tpm2\\nDigests:\\n'"
    host.stand_in("cryptsetup", f"[ $1 = luksDump ] && {dump} || echo '{tpm(7, 8)}'")
    before = host.fingerprint()
    said = cli("run", matrix(cli), "--yes", code=2).stderr
    assert "the disk sys is sealed" in said
    assert "allow_sealed_disk: true" in said
    assert host.fingerprint() == before
    assert "is sealed" in cli("run", matrix(cli, allow_sealed_disk=True), "--yes").stderr


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("\tcryptomount -u 12ab", "passphrase of /boot"),
        ("cryptomount -u 12ab -k /key", None),
        ("  set timeout=-1", "wait for a key"),
        ('set superusers="root"\nmenuentry a {', "ask for a password"),
        ('set superusers="root"\nmenuentry a --unrestricted {', None),
    ],
)
def test_a_loader_that_waits_for_someone_is_warned_of(cli, host, line, cause):
    host.write("boot/grub/grub.cfg", f"{host.read('boot/grub/grub.cfg')}{line}\n")
    said = cli("check", matrix(cli)).stderr
    assert cause in said if cause else "console" not in said


def test_kexec_says_what_it_carries_over(cli, host):
    host.write("sys/kernel/kexec_loaded", "0")
    host.write("boot/grub/grub.cfg", "linux /boot/vmlinuz")
    assert "IBRS" not in cli("check", matrix(cli, boot="kexec")).stderr
    text = "Mitigation: Enhanced / Automatic IBRS; IBPB: conditional"
    host.write("sys/devices/system/cpu/vulnerabilities/spectre_v2", text)
    assert "Automatic IBRS probably stays on" in cli("check", matrix(cli, boot="kexec")).stderr


def test_an_inhibitor_is_honoured_by_a_measuring_reboot(cli, host):
    host.write("inhibitors", APT + '"block" 0 9')
    boot, before = host.read("proc/sys/kernel/random/boot_id"), host.fingerprint()
    said = cli("run", matrix(cli), "--yes", code=3).stderr
    assert 'APT (an "upgrade") blocks a shutdown, so it was not rebooted' in said
    assert (host.read("proc/sys/kernel/random/boot_id"), host.fingerprint()) == (boot, before)


def test_a_reboot_waits_for_an_inhibitor_to_end(cli, host):
    host.write("inhibitors", APT + '"block" 0 9')
    host.watch = at_script("ListInhibitors", "after", lambda: host.write("inhibitors", ""), nth=2)
    assert "waiting for APT" in cli("run", matrix(cli, idle_timeout=2), "--yes").stderr


@pytest.mark.parametrize("mode", ["block", "delay"])
def test_the_restore_overrules_an_inhibitor_and_says_so(cli, host, mode):
    before = host.fingerprint()
    host.watch = at_script(
        "a-sample", "after", lambda: host.write("inhibitors", f'{APT}"{mode}" 0 9')
    )
    said = cli("run", matrix(cli, ": a-sample"), "--yes").stderr
    assert ("still blocks a shutdown" in said) == (mode == "block")
    assert host.fingerprint() == before
