"""The manual builds, its examples run, and its links lead somewhere."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from publish import PAGES, ROOT, filled
from support.commands import EXAMPLES, in_process

import covey
from covey.cli import covey as commands

_BLOCK = re.compile(r"```(sh|python|toml)\n(.*?)```", re.S)
_BRIEFLY = ["--time", "0.01", "--workers", "1"]
_SHORTENED = {
    "train": _BRIEFLY,
    "resume": _BRIEFLY,
    "sweep": [*_BRIEFLY, "--trials", "1"],
    "eval": ["--max-steps", "20"],
    "watch": ["--max-steps", "5", "--episodes", "1"],
}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if _BLOCK.search(page.read_text())], ids=lambda page: page.name
)
def test_a_pages_examples_run_in_order(page, monkeypatch):
    """The first page that a user follows runs as written. Elsewhere the budgets are cut."""
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    Path("examples").symlink_to(EXAMPLES)
    is_whole = page.name == "getting-started.md"
    for language, text in _BLOCK.findall(page.read_text()):
        if language == "python":
            exec(text, {})
        elif language == "toml":
            Path("example.toml").write_text(text)
            assert covey.train(config="example.toml", steps=1, quiet=True).summary["steps"]
        for line in re.findall(r"^covey (.*)", text, re.M):
            name, *words = shlex.split(line, comments=True)
            if "--cluster" in words or page.name == "cluster.md":  # tests/cluster runs the like
                commands.commands[name].make_context(name, words)
            else:
                assert not in_process(name, *words, *_SHORTENED.get(name, []) * (not is_whole))
    if is_whole:
        assert covey.evaluate(covey.load("runs/pole")).mean > 300


def test_the_manual_builds_with_its_reference(tmp_path):
    build = [sys.executable, "-m", "mkdocs", "build", "--site-dir", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    for page, words in {
        "commands": "--follow",
        "settings": "gae_lambda",
        "python": "Play whole episodes",
        "old-flags": "--num-processes",
    }.items():
        assert words in (tmp_path / "reference" / f"{page}.html").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve_in_a_clone_too(page):
    for file in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / file).exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_tables_show_the_recorded_results(page):
    assert page.read_text() == filled(page.read_text()), "run benchmarks/publish.py"


def test_the_benchmarks_load():
    command = [sys.executable, ROOT / "benchmarks" / "run.py", "--help"]
    assert "atari_race" in subprocess.check_output(command, text=True)
