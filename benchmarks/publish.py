"""Make the manual's tables and plots anew from results/."""

import re
from pathlib import Path

from manual import (
    cluster_tables,
    cost_tables,
    gauntlet_tables,
    learning_tables,
    method_table,
    plots,
    project_tables,
    small_network_tables,
    speed_tables,
)

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TABLES = learning_tables.TABLES | speed_tables.TABLES | cost_tables.TABLES
TABLES |= cluster_tables.TABLES | method_table.TABLES | small_network_tables.TABLES
TABLES |= gauntlet_tables.TABLES | project_tables.TABLES
_PLACE = re.compile(r"(<!-- results: ([\w/]+) -->\n).*?(<!-- end -->)", re.S)


def filled(page: str) -> str:
    return _PLACE.sub(lambda place: f"{place[1]}\n{TABLES[place[2]]()}\n\n{place[3]}", page)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(filled(page.read_text("utf-8")), "utf-8")
    plots.draw_all(ROOT / "docs" / "images")
