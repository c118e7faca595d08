"""Checks that each part of the library imports only what docs/architecture.md allows it.

The table there is the one statement of the rule. A name that the crate's root re-exports counts as
an import of the part that defines it.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Single files beside the parts, which all may use.
SHARED = {"error", "memory", "threads"}
PUBLIC_API = "The public API"


def read_table() -> dict[str, str]:
    """The last cell of each row that describes a folder of src/."""
    text = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    return dict(re.findall(r"^\| `src/(\w+)` \|.*\| (.*) \|$", text, re.MULTILINE))


def code_of(path: Path) -> str:
    return re.sub(r"//.*", "", path.read_text(encoding="utf-8"))


def first_segments(code: str, prefix: str) -> Iterator[tuple[int, str]]:
    """The line and the first name of each path after `prefix`, also in a group such as `{a, b::c}`."""
    for match in re.finditer(rf"(?<![\w:]){prefix}(\w+|\{{[^;]*;)", code):
        group = match[1].removeprefix("{")
        while (shorter := re.sub(r"\{[^{}]*\}", "", group)) != group:
            group = shorter
        line = code.count("\n", 0, match.start()) + 1
        yield from ((line, name) for name in re.findall(r"(?:^|,)\s*(\w+)", group))


def root_names() -> tuple[dict[str, str], set[str]]:
    """The part that each name at the crate's root comes from, and the names that are public."""
    code = code_of(ROOT / "src/lib.rs")
    owners = {name: name for name in re.findall(r"mod (\w+);", code)}
    public = set(re.findall(r"pub mod (\w+);", code))
    for visibility, source, items in re.findall(r"(pub )?use (\w+)::([^;]*);", code):
        if "*" in items:
            sys.exit(f"src/lib.rs re-exports {source}::*, which hides what each name belongs to")
        names = re.findall(r"(\w+)\s*(?:[,}]|$)", items)
        owners.update(dict.fromkeys(names, source.removeprefix("ctcgraph_")))
        public.update(names if visibility else [])
    return owners, public


def violations() -> Iterator[str]:
    table, (owners, public) = read_table(), root_names()
    for folder in sorted(path for path in (ROOT / "src").iterdir() if path.is_dir()):
        if folder.name not in table:
            yield f"docs/architecture.md has no row for src/{folder.name}"
            continue
        rule = table[folder.name]
        allowed = {folder.name, *SHARED, *re.findall(r"`(\w+)`", rule)}
        for path in sorted(folder.rglob("*.rs")):
            depth = len(path.relative_to(folder.parent).parts) - (path.name == "mod.rs")
            code = code_of(path).replace("ctcgraph_lexicon::", "crate::lexicon::")
            for line, name in first_segments(code, f"(?:crate::|(?:super::){{{depth}}})"):
                owner = owners.get(name, name)
                if owner not in allowed and not (rule.startswith(PUBLIC_API) and name in public):
                    place = f"{path.relative_to(ROOT)}:{line}"
                    yield f"{place}: `{name}` belongs to `{owner}`, but this part may import: {rule}"


if __name__ == "__main__":
    sys.exit("\n".join(violations()) or None)
