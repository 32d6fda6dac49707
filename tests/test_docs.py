"""The manual's commands and code, and the bundled recipes, run as written."""

import re
import runpy
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from unittest.mock import patch

import pytest
import yaml
from typer.testing import CliRunner

import spectra
from spectra.cli import app
from spectra.pipeline.recipe import Recipe
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def anchors(page):
    titles = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def run_commands(text):
    """In this process, but for Dask's servers, which spares starting Python each time."""
    with ExitStack() as stack:
        servers = []
        for program, *arguments in map(shlex.split, text.replace("8786", str(free_port())).splitlines()):
            if program == "dask":
                line = [sys.executable, "-m", "dask", *arguments]
                servers.append(stack.enter_context(subprocess.Popen(line, stderr=subprocess.PIPE)))
                stack.callback(servers[-1].terminate)
            elif program == "spectra":
                for server in servers:
                    assert any(b"Scheduler at" in said or b"Registered to" in said for said in server.stderr)
                done = CliRunner().invoke(app, arguments, catch_exceptions=False)
                assert done.exit_code == 0, done.output
            elif program == "python" and not {"venv", "benchmarks/run.py"} & set(arguments):
                is_module = arguments[0] == "-m"
                with patch.object(sys, "argv", arguments[is_module:]):
                    (runpy.run_module if is_module else runpy.run_path)(sys.argv[0], run_name="__main__")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_works_as_written(page, tmp_path, monkeypatch):
    for folder in ("data", "configs", "pipelines"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    text, names = page.read_text(encoding="utf-8"), {}
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)", text):
        linked = page.parent / target if target else page
        assert linked.exists()
        assert not anchor or anchor in anchors(linked)
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", text, re.S | re.M):
        if language == "yaml":
            Recipe.of(yaml.safe_load(code))
            if named := re.match(r"# (\w+\.yaml)", code):
                (tmp_path / named[1]).write_text(code, encoding="utf-8")
        elif language == "python":
            compiled = compile(code, page.name, "exec")
            if "SLURM" not in code:
                exec(compiled, names)
        elif language == "sh":
            run_commands(code)


def test_the_python_reference_is_current():
    written = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert written == runpy.run_path(str(ROOT / "docs/api.py"))["page"](), "Run python docs/api.py"


def test_the_changelogs_recipe_lines_are_recipes():
    lines = re.findall(r"`((?:input|preprocess|analyses): [^`]+)`", (ROOT / "CHANGELOG.md").read_text(encoding="utf-8"))
    assert lines
    for line in lines:
        Recipe.of(yaml.safe_load(line))


@pytest.mark.parametrize("recipe", sorted((ROOT / "configs").glob("*.yaml")), ids=lambda recipe: recipe.stem)
def test_a_bundled_recipe_gives_each_analysis_its_summary(recipe):
    results = spectra.run(recipe)
    assert all(results[name].attrs["note"] for name in Recipe.load(recipe).analyses)
