"""The matrices, commands and links in the README and docs/ are real."""

import json
import re
import shlex
import shutil
from itertools import chain, takewhile
from pathlib import Path

import click
import jsonschema
import pytest
import yaml
from click.core import ParameterSource

from mitbench.cli.group import mitbench
from tests.boot_loaders import keeping_flags
from tests.helpers import DATA, ROOT, command
from tests.nights import calibration

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


MATRICES = [(page.name, text) for page in PAGES for text in blocks(page, "yaml")]
COMMANDS = {
    page.name: lines
    for page in PAGES
    if (lines := re.findall(r"^mitbench .*", "".join(blocks(page, "sh")), re.M))
}


@pytest.mark.parametrize(("page", "text"), MATRICES, ids=[page for page, _ in MATRICES])
def test_each_matrix_passes_check(cli, page, text):
    for name in ("bench", "search.sql", "basket.sql"):
        cli.write(name, "")
    (cli.folder / "data").mkdir()
    if "targets" in yaml.load(text, yaml.BaseLoader):
        cli("check", "--offline", cli.write("m.yaml", text))
    else:
        cli(
            "check",
            "--offline",
            cli.write("m.yaml", f"targets: {{t: {{ssh: t}}}}\nconfigs: {{a: }}\n{text}"),
        )


def examples_in_help(group=mitbench):
    for one in group.commands.values():
        if isinstance(one, click.Group):
            yield from examples_in_help(one)
        else:
            lines = re.findall(r"^ *(mitbench [^>\n]*)", one.help, re.M)
            assert lines, f"{one.name} has no example"
            yield from lines


@pytest.mark.parametrize("line", dict.fromkeys(chain(*COMMANDS.values(), examples_in_help())))
def test_each_command_takes_its_flags(cli, line):
    cli.write("lscpu.txt", "")
    (cli.folder / "linux").mkdir()
    found, words = mitbench, shlex.split(line, comments=True)[1:]
    while isinstance(found, click.Group):
        found = found.commands[words.pop(0)]
    flags = {word.partition("=")[0] for word in takewhile("--".__ne__, words) if word[0] == "-"}
    context = found.make_context(found.name, list(words))
    given = {
        name
        for param in found.params
        if context.get_parameter_source(param.name) is ParameterSource.COMMANDLINE
        for name in (*param.opts, *param.secondary_opts)
    }
    # A flag that parses as the value of another, or as an argument, is not among these.
    assert flags <= given
    assert context.args == []


def lay_out_what_the_pages_name(cli):
    for name, recorded in zip("abc", ("v18.6-plain", "v11.5-plain", "reconnect"), strict=True):
        shutil.copy(DATA / f"made/pgbench/{recorded}.stdout", f"{name}.txt")
    cli.write("Makefile", "all:\n\ttrue\n")
    (cli.folder / "results").mkdir()
    calibration(cli)
    (cli.folder / "cal.csv").rename("results/kpti")


# What each command prints, or writes to the file after -o.
SHOWS = {
    "init": r"Wrote matrix\.yaml",
    "check": r"4 boots",
    "run": r"On t, auto .* off",
    "report": r"auto (is|looks) .* off",
    "gate": r"Gate passed: tonight\s+=+\s+3 checks against reference",
    "history": r"History of 1 night",
    "tune": r"Tuning of t\s+=+\s+(It is quieter|Nothing helped)",
    "--dry-run": r"all-off +mitigations=off(?s:.*)Expected duration",
    "--apply": r"t is tuned until its next boot|has no knobs, so nothing was changed",
    "advise": r"Recommended: ",
    "apply": r"now boots with|out of the boot files|Nothing has been applied",
    "--format": r"mitbench_cost_percent|^[{\[#]",
    "--print": r"/etc/default/grub",
    "attribute": r"which mitigation costs what",
    "predict": r"Forecast for make",
    "import": r"(?s)config,.*value.*,off,.*,auto,",
}


@pytest.mark.parametrize("page", COMMANDS)
@pytest.mark.integration
def test_each_pages_commands_run_in_order(cli, make_host, page):
    """On a simulated server. A line that names an example host is only parsed, above."""
    host = make_host("server")
    lay_out_what_the_pages_name(cli)
    workload = command("echo $((1000 + $$ % 7))", metrics={"n": {"pattern": "(.+)", "unit": "tps"}})
    server = {"ssh": "server", "allow_reboot": True, "idle_timeout": 0}
    configs = {"off": "mitigations=off", "auto": "mitigations=auto"}
    keys = {"targets": {"t": server}, "configs": configs, "workloads": {"w": workload}, "boots": 2}
    if page.endswith("apply.md"):
        keys["configs"] = {"allowed": "nopti"}
        keeping_flags(host, "drop-in")
    if "reference" in "".join(COMMANDS[page]):
        cli("run", cli.matrix(**keys), "--out", "nights/1")
        shutil.copytree("nights", "reference")
    for line in (line for line in COMMANDS[page] if ".example" not in line):
        if "matrix.yaml" in shlex.split(line, comments=True):
            cli.matrix("matrix.yaml", **keys)
        words = shlex.split(line, comments=True)[1:]
        result = cli(*words, *["--yes"] * (words[0] == "apply"))
        shown = Path(words[words.index("-o") + 1]).read_text() if "-o" in words else result.output
        assert re.search(
            SHOWS[next((word for word in words if word[:2] == "--" and word in SHOWS), words[0])],
            shown,
        ), shown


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


@pytest.mark.integration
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
