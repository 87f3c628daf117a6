"""The manual builds, its examples run, and its links lead somewhere."""

import re
import shlex
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from publish import PAGES, ROOT, filled
from support.commands import EXAMPLES, in_process
from support.methods import build_method, small_settings
from tasks import Catch

import covey
from covey.cli import covey as commands
from covey.methods.registry import METHODS, find_method

_BLOCK = re.compile(r"```(sh|python|toml)\n(.*?)```", re.S)
_PART = re.compile(r"[` ]((?:gauntlet|learning|ablations|speed|costs|faults)/\w+)(?=[`\s])")
_BRIEFLY = ["--time", "0.01", "--workers", "1"]
_SHORTENED = {
    "train": _BRIEFLY,
    "resume": _BRIEFLY,
    "sweep": [*_BRIEFLY, "--trials", "1"],
    "eval": ["--max-steps", "20"],
    "watch": ["--max-steps", "5", "--episodes", "1"],
}


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if _BLOCK.search(page.read_text())], ids=lambda page: page.name
)
@pytest.mark.surveys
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


@pytest.mark.slow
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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_source_files_that_a_page_names_exist(page):
    for file in re.findall(r"`((?:src|tests|benchmarks)/[\w/.-]*)`", page.read_text()):
        assert "NAME" in file or (ROOT / file).exists(), file


@pytest.mark.slow
@pytest.mark.parametrize("name", METHODS)
def test_every_metric_that_a_method_logs_is_described(name):
    first_cells = re.findall(r"^\| (`.*?) \|", (ROOT / "docs" / "metrics.md").read_text(), re.M)
    described = set(re.findall(r"`(\w+)`", " ".join(first_cells)))
    prefixes = [word for word in described if word.endswith("_")]
    of_optimizers = ("lr", "grad_norm", "dropped_updates")
    described |= {prefix + metric for prefix in prefixes for metric in of_optimizers}

    env = partial(Catch, dial=find_method(name).method_class.action_kind == "continuous")
    method, collect = build_method(env, method=name, **small_settings(name))
    logged = {metric for step in range(0, 64, 16) for metric in method.update(collect(step), step)}
    assert logged
    assert not logged - described, "add them to docs/metrics.md"


def test_the_citation_is_of_this_release():
    assert f"\nversion: {covey.__version__}\n" in (ROOT / "CITATION.cff").read_text()


@pytest.mark.slow
def test_every_result_and_every_part_that_is_named_can_be_run():
    listed = subprocess.check_output([sys.executable, ROOT / "benchmarks" / "run.py", "--help"])
    parts = set(re.findall(r"^(\w+/\w+):", listed.decode(), re.M))
    results = ROOT.glob("benchmarks/results/*/*.json")
    named = {f"{file.parent.name}/{file.stem}" for file in results}
    for file in (*PAGES, ROOT / "Makefile"):
        named |= set(_PART.findall(file.read_text()))
    assert named
    assert not named - parts
