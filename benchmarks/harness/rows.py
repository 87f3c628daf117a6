"""Tables of results that are saved as each row is done, so that a row can be redone alone."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

Row = dict[str, Any]


class Heat(NamedTuple):
    """A row that runs by itself, so that it can be timed."""

    label: Row
    run: Callable[[], Row]


def run_heats(heats: list[Heat]) -> Iterator[Row]:
    return (heat.run() for heat in heats)


def fill_table(
    plans: Sequence[Any], only: str, earlier: list[Row], run: Callable[[list[Any]], Iterator[Row]]
) -> Iterator[list[Row]]:
    """Yields the table whenever `run` has done a plan's row.

    A plan whose label does not match `only` keeps its `earlier` row.
    """
    rows = {_name(_label_of(row)): row for row in earlier}
    chosen = [plan for plan in plans if re.search(only, _name(plan.label))]
    for plan, results in zip(chosen, run(chosen), strict=True):
        rows[_name(plan.label)] = plan.label | results
        print(plan.label | results, flush=True)
        yield [rows[name] for listed in plans if (name := _name(listed.label)) in rows]


def _label_of(row: Row) -> Row:
    """Every row's results begin with its seeds."""
    return dict(takewhile(lambda item: item[0] != "seeds", row.items()))


def _name(label: Row) -> str:
    return " ".join(f"{key}={value}" for key, value in label.items())
