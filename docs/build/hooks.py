"""What MkDocs adds to the written pages: the README, the examples, and the reference."""

import html
from pathlib import Path

from mkdocs.structure.files import File

import covey
from covey.cli.compat.draft import Note
from covey.cli.compat.tools import TOOLS
from covey.config.catalogue import settings_by_group, usual_value
from covey.methods.registry import built_in_methods

_ROOT = Path(__file__).parents[2]
_COMMANDS = """# Commands

::: mkdocs-click
    :module: covey.cli
    :command: covey
    :depth: 1
    :style: plain
"""


def on_files(files, config):
    pages = {
        "index.md": (_ROOT / "README.md").read_text("utf-8").replace("](docs/", "]("),
        "CHANGELOG.md": (_ROOT / "CHANGELOG.md").read_text("utf-8").replace("](docs/", "]("),
        "reference/commands.md": _COMMANDS,
        "reference/settings.md": _settings(),
        "reference/python.md": _python(),
        "reference/old-flags.md": _old_flags(),
    }
    for path in (_ROOT / "LICENSE", *_ROOT.glob("examples/*.py")):
        pages[path.relative_to(_ROOT).as_posix()] = path.read_text("utf-8")
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))
    return files


def on_page_markdown(markdown, **_):
    return markdown.replace("](../examples/", "](examples/").replace(
        "](../CHANGELOG", "](CHANGELOG"
    )


def _table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _settings():
    parts = [
        "# Settings",
        "Give any as `--set KEY=VALUE`. Where no default is shown, it is unset or depends on the "
        "run: `covey list settings ENV --method M` shows it.",
    ]
    for title, methods, settings in settings_by_group(built_in_methods()):
        rows = [
            [
                f"`{s.name}`",
                f"`{usual}`" if (usual := usual_value(s)) else "",
                s.allowed,
                html.escape(s.help),
            ]
            for s in settings
        ]
        parts += [f"## {title}", ", ".join(f"`{method}`" for method in methods)]
        parts += [_table(["Setting", "Default", "Allowed", "Meaning"], rows)]
    return "\n\n".join(parts)


def _python():
    names = [name for name in covey.__all__ if name not in ("ops", "__version__")]
    names += [f"ops.{name}" for name in covey.ops.__all__]
    return "\n\n".join(["# Python", *(f"::: covey.{name}" for name in names)])


def _old_flags():
    parts = ["# The old tools' flags", "See [Moving over](../moving-over.md)."]
    for tool in TOOLS:
        rows = [[f"`{flag.spellings}`", _meaning(flag.meaning)] for flag in tool.flags]
        parts += [f"## {tool.name}", f"Unlike in the tool, {tool.departures}."]
        parts.append(_table(["Flag or key", "In covey"], rows))
    return "\n\n".join(parts)


def _meaning(meaning):
    if isinstance(meaning, str):
        return f"`{meaning}`"
    if isinstance(meaning, Note):
        return f"It {meaning.words}"
    if isinstance(meaning, dict):
        return f"Takes {', '.join(meaning)}"
    return "Converted: see the command that is printed"
