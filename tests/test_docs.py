"""The manual's examples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

import covey

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    pattern = rf"```{language}\n(.*?)```"
    return [block for page in PAGES for block in re.findall(pattern, page.read_text(), re.S)]


@pytest.mark.parametrize("code", blocks("python"), ids=lambda block: str(len(block)))
def test_python_examples_train_an_agent(code):
    exec(code, {})
    assert list(Path("runs").glob("*/agent.safetensors"))


@pytest.mark.parametrize("text", blocks("toml"), ids=lambda block: str(len(block)))
def test_config_examples_are_accepted(text):
    Path("example.toml").write_text(text)
    assert covey.train(config="example.toml", steps=1, quiet=True).summary["steps"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
