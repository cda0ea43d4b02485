"""How reports look. To accept a changed layout: MITBENCH_UPDATE_GOLDEN=1 pytest."""

import base64
import html
import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

from mitbench.spreadsheet import to_csv
from tests.helpers import DATA, read_rows

DEMO = DATA / "demo.csv"
NASTY = "<script>document.title='x'</script>|[a](b)*$\\frac$*\x1b[2J[red]:smile:"


@pytest.fixture
def nasty(cli):
    rows = [
        (NASTY, "界" * 70, config, boot, level + boot, NASTY)
        for config, level in (("=cmd()", 100), (NASTY, 50), ("_" + "long" * 30, 70))
        for boot in range(3)
    ]
    return cli.write(
        "s.csv", to_csv(["target", "workload", "config", "boot", "value", "unit"], rows)
    )


@pytest.mark.parametrize("name", ["demo.txt", "demo.md"])
def test_golden(cli, name):
    cli("report", DEMO, "--anova", "-o", name)
    text = (cli.folder / name).read_text()
    if os.environ.get("MITBENCH_UPDATE_GOLDEN"):
        (DATA / name).write_text(text)
    assert text == (DATA / name).read_text()


def test_text_fits_100_columns_and_cannot_steer_the_terminal(cli, nasty):
    text = cli("report", nasty, "--anova").stdout
    assert max(map(cell_len, text.splitlines())) <= 100
    assert "\x1b" not in text
    assert "[red]:smile:" in text


def test_names_stay_text_in_markdown(cli, nasty):
    markdown = cli("report", nasty, "--anova", "--format", "markdown").stdout
    page = MarkdownIt("commonmark").enable("table").render(markdown)
    assert not {"script", "a", "em"} & set(re.findall(r"<(\w+)", page))
    assert "&lt;/script&gt;|[a](b)*$\\frac$*" in page


def test_the_csv_report(cli, nasty):
    rows = read_rows(cli("report", nasty, "--format", "csv").stdout)
    assert [(row["config"], row["verdict"]) for row in rows[:2]] == [
        ("'=cmd()", ""),
        (NASTY, "worse"),
    ]


def test_plots_are_written_as_png_and_svg(cli, nasty):
    cli("report", nasty, "--plots", "plots")
    files = sorted((cli.folder / "plots").iterdir())
    assert [file.suffix for file in files] == [".png", ".svg"] * 3
    assert files[0].read_bytes().startswith(b"\x89PNG")
    assert "=cmd()" in "".join(ElementTree.parse(files[1]).getroot().itertext())


def in_browser(page, folder):
    """The page as Chromium has built it, with the size at which each image decoded."""
    chromium = shutil.which("chromium") or pytest.skip("no chromium")
    probe = """<iframe src="page.html"></iframe><script>onload = () => {
        const page = frames[0].document;
        document.body.textContent = JSON.stringify({title: page.title, text: page.body.textContent,
            widths: [...page.images].map(image => image.naturalWidth)}) }</script>"""
    (folder / "page.html").write_text(page)
    (folder / "probe.html").write_text(probe)
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        *("--allow-file-access-from-files", "--host-resolver-rules=MAP * ~NOTFOUND"),
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
        f"--user-data-dir={folder / 'browser'}",
    ]
    command = [chromium, *flags, "--dump-dom", (folder / "probe.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    return json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.S)[1]))


@pytest.mark.integration
def test_the_page_works_offline_in_a_browser(cli):
    page = cli("report", DEMO, "--anova", "--format", "html").stdout
    assert not re.search(r"""(src|href)=["'](?!data:)""", page)
    seen = in_browser(page, cli.folder)
    assert len(seen["widths"]) == 4
    assert min(seen["widths"]) > 0
    assert "meltdownvulnerablemitigatedmitigated" in seen["text"]


@pytest.mark.integration
def test_names_stay_text_in_the_page(cli, nasty):
    page = cli("report", nasty, "--anova", "--format", "html").stdout
    for image in re.findall(r"base64,([^\"]+)", page):
        assert b"<script" not in base64.b64decode(image)
    seen = in_browser(page, cli.folder)
    assert seen["title"] == "s.csv - mitbench"
    assert "<script>document.title='x'</script>" in seen["text"]
    assert min(seen["widths"]) > 0
