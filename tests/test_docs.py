"""The matrices, commands and links in the README and docs/ are real."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import jsonschema
import pytest
import yaml

from mitbench.cli.group import mitbench
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


MATRICES = [(page.name, text) for page in PAGES for text in blocks(page, "yaml")]
COMMANDS = [
    line
    for page in PAGES
    for text in blocks(page, "sh")
    for line in text.splitlines()
    if line.startswith("mitbench ")
]


@pytest.mark.parametrize(("page", "text"), MATRICES, ids=[page for page, _ in MATRICES])
def test_each_matrix_passes_check(cli, page, text):
    if "targets" in yaml.load(text, yaml.BaseLoader):
        cli("check", "--offline", cli.write("m.yaml", text))
    else:
        cli(
            "check",
            "--offline",
            cli.write("m.yaml", f"targets: {{t: {{ssh: t}}}}\nconfigs: {{a: }}\n{text}"),
        )


def examples_in_help(group=mitbench):
    for command in group.commands.values():
        if isinstance(command, click.Group):
            yield from examples_in_help(command)
        else:
            lines = re.findall(r"^ *(mitbench [^>\n]*)", command.help, re.M)
            assert lines, f"{command.name} has no example"
            yield from lines


@pytest.mark.parametrize("line", dict.fromkeys([*COMMANDS, *examples_in_help()]))
def test_each_command_takes_its_flags(line):
    command, words = mitbench, shlex.split(line, comments=True)[1:]
    while isinstance(command, click.Group):
        command = command.commands[words.pop(0)]
    assert command.make_context(command.name, words).params is not None


@each_page
def test_each_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / path if path else page
        assert file.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings
            ]


def test_the_schema_takes_every_shipped_matrix_and_sees_a_wrong_key(cli):
    class Yaml12(yaml.SafeLoader):
        """As editors read it: `off` and `on` are words."""

        yaml_implicit_resolvers = {
            first: rules
            for first, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
            if first != "o"
        }

    schema = json.loads(cli("schema").stdout)
    files = [*ROOT.glob("configs/*.yaml"), ROOT / "mitbench/matrix/starter.yaml"]
    texts = [file.read_text() for file in files] + [
        t for _, t in MATRICES if t.startswith("targets")
    ]
    for text in texts:
        jsonschema.validate(yaml.load(text, Yaml12), schema)
    wrong = yaml.load(texts[0], Yaml12) | {"workloads": {"w": {"kind": "pgbench", "client_": 1}}}
    with pytest.raises(jsonschema.ValidationError, match="client_"):
        jsonschema.validate(wrong, schema)


def test_the_shell_completes_commands():
    words = {"_MITBENCH_COMPLETE": "bash_complete", "COMP_WORDS": "mitbench his", "COMP_CWORD": "1"}
    program = Path(sys.executable).with_name("mitbench")
    assert (
        subprocess.check_output([program], env=os.environ | words, text=True) == "plain,history\n"
    )
