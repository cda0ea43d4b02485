import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mitbench.kernel.cmdline import Cmdline, Token, compose, delivery_problem, parse
from tests.helpers import DATA

LINES = dict(line.split("\t") for line in (DATA / "boot/cmdlines.tsv").read_text().splitlines())
EXPECTED = json.loads((DATA / "boot/expected.json").read_text())["cmdlines"]


@pytest.mark.parametrize("name", LINES)
def test_splits_as_the_kernel_does(name):
    line = parse(LINES[name])
    assert [[token.name, token.value] for token in line.kernel] == EXPECTED[name]["kernel"]
    assert [token.text for token in line.init] == EXPECTED[name]["init"]


@given(
    st.lists(
        st.builds(Token, st.text("ab_.", min_size=1), st.none() | st.text("a=' \\$;,é")), max_size=6
    )
)
def test_printing_and_parsing_round_trip(tokens):
    assert parse(str(Cmdline(tuple(tokens)))).kernel == tuple(tokens)


def composed(name, flags):
    return str(compose(parse(LINES[name]), None if flags is None else parse(flags), "x"))


def test_flags_replace_every_inherited_mitigation_flag():
    assert composed("inherited-conflicts", "nosmt") == (
        "root=/dev/sda3 ro panic=10 nosmt mitbench.boot=x"
    )


def test_dracut_is_told_to_reboot_when_it_finds_no_root():
    assert "rd.shell=0 rd.emergency=reboot" in str(compose(parse("ro"), None, "x", dracut=True))


def test_a_configs_own_root_is_not_waited_for_forever():
    assert str(compose(parse("rootwait"), parse("root=/x"), "x")).startswith("rootdelay=5 ")
    assert str(compose(parse("rootwait"), parse("nopti"), "x")).startswith("rootwait ")


def test_no_flags_keep_the_hosts_own():
    assert composed("arm64", None) == (
        "root=/dev/nvme0n1p2 ro console=ttyAMA0 kpti=0 ssbd=force-on panic=10 mitbench.boot=x"
    )


def test_flags_go_before_inits_arguments():
    assert composed("init-arguments", "nopti") == (
        "root=/dev/vda ro panic=10 nopti mitbench.boot=x -- --log-level=debug mitigations=off"
    )


def test_what_the_loader_adds_is_dropped_and_its_panic_setting_kept():
    assert "initrd=" not in composed("systemd-boot", "")
    assert "panic=10" not in composed("ubuntu-cloud-no-initrd", "")


@pytest.mark.parametrize(
    ("booted", "problem"),
    [
        ("BOOT_IMAGE=/k ro panic=10 nopti mitbench.boot=x", None),
        ("ro", "another boot entry"),
        ("ro nopti mitbench.boot=old", "another boot entry"),
        ("ro mitbench.boot=x", "nopti did not reach the kernel"),
        ("pti=on ro nopti mitbench.boot=x", "also got pti=on"),
    ],
)
def test_delivery_is_confirmed(booted, problem):
    flags = parse("nopti")
    found = delivery_problem(compose(parse("ro"), flags, "x"), flags, parse(booted))
    assert found is None if problem is None else problem in found
