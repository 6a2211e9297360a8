"""The manual's examples run, its command lines parse, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from drivenorm.cli.main import _build_parser, find_commands

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"(?:^|\$ |&& |/bin/)((?:drivenorm|edge-bench)\b(?![-/.:]).*?)(?= [|&#>]|$)")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return FENCED.sub("", page.read_text())


def commands_in(lines):
    for line in lines:
        for command in COMMAND.findall(line):
            words = shlex.split(re.sub(r"[][]", "", command))  # optional parts are given too
            yield words[1:] if words[0] == "drivenorm" else ["bench", *words[1:]]


def shell_commands(page):
    blocks = (
        code for kind, code in FENCED.findall(page.read_text()) if kind in ("sh", "console", "")
    )
    return commands_in("".join(blocks).replace("\\\n", "").splitlines())


def mentioned_commands(page):
    return commands_in(span.replace("\n", " ") for span in re.findall("`(.+?)`", prose(page), re.S))


def complaint(argv, capsys):
    try:
        _build_parser(argv).parse_args(argv)
    except SystemExit as stop:
        if stop.code:
            return capsys.readouterr().err.splitlines()[-1]
    return ""


def anchors(page):
    titles = re.findall("^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def test_the_python_examples_run(cli, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("simulate", "--minutes", 5, "-o", "drive.log").status == 0
    names = {}
    for kind, code in FENCED.findall((ROOT / "docs/api.md").read_text()):
        if kind == "python":
            exec(code, names)
    printed = capsys.readouterr().out
    assert printed
    assert "None" not in printed
    assert names["trips"][0].aggin == pytest.approx(names["result"].aggin, rel=1e-5)


@each_page
def test_the_command_lines_parse(page, capsys):
    for argv in shell_commands(page):
        assert not complaint(argv, capsys), argv
    for argv in mentioned_commands(page):  # a sentence may leave arguments out
        assert re.search("^$|required|expected", complaint(argv, capsys)), argv


def test_the_command_lines_are_found():
    found = (argv for page in PAGES for argv in (*shell_commands(page), *mentioned_commands(page)))
    assert {argv[0] for argv in found if argv} >= set(find_commands()) - {"demo"}  # by make


@each_page
def test_the_relative_links_resolve(page):
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
