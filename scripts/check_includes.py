"""Includes point one way: each folder of src/ includes only those before it in the architecture's table."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGE = "docs/architecture.md"


def folders_in_order() -> list[str]:
    table = (ROOT / PAGE).read_text().partition("| Folder | Job |")[2].partition("\n\n")[0]
    return re.findall(r"`(\w+)`", " ".join(row.split("|")[1] for row in table.strip().splitlines()))


def faults() -> list[str]:
    order = folders_in_order()
    found = []
    for path in sorted((ROOT / "src").rglob("*.[ch]")):
        name = path.relative_to(ROOT)
        folder = name.parts[1]
        if folder not in order:
            found.append(f"{name}: give {folder}/ its place in {PAGE}")
            continue
        allowed = order[: order.index(folder) + 1]
        included = re.findall(r'^\s*#\s*include "([^"/]+)/', path.read_text(), re.M)
        found += [
            f"{name} includes {other}/, which {PAGE} does not put before {folder}/"
            for other in included
            if other not in allowed
        ]
    return found


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
