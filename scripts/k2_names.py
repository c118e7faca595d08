"""Lists the k2 names that each icefall recipe uses and ctcgraph.k2 lacks.

    PYTHONPATH=python python scripts/k2_names.py ICEFALL_CHECKOUT

A recipe is a folder `egs/CORPUS/TASK/MODEL` with training or decoding scripts that use k2. This reads those
scripts, what they import from their own folder, and the definitions that they use from the `icefall`
package. It runs nothing, and sees only names that are written out, such as `k2.ragged.cat`.
"""

from __future__ import annotations

import argparse
import ast
import sys
from collections.abc import Iterator
from functools import cache, reduce
from itertools import islice
from pathlib import Path

import ctcgraph.k2

SCRIPTS = "*train*.py", "*decode*.py", "finetune*.py"
# A file, and one of its top-level names or None for all of it.
Use = tuple[Path, "str | None"]


@cache
def parse(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes())
    except (OSError, SyntaxError) as error:
        print(f"warning: {path} is left out: {error}", file=sys.stderr)
        return ast.Module([], [])


def dotted(node: ast.AST) -> str:
    if isinstance(node, ast.Attribute):
        return f"{dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else "?"


def k2_names(code: ast.AST) -> Iterator[str]:
    for node in ast.walk(code):
        if isinstance(node, ast.Attribute) and dotted(node).startswith("k2."):
            yield dotted(node)
        elif isinstance(node, ast.ImportFrom) and (node.module or "").split(".")[0] in (
            "k2",
            "_k2",
        ):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@cache
def imports(path: Path, checkout: Path) -> list[tuple[str, Use]]:
    """Each name that a file imports from the checkout, and what it stands for."""
    statements = (n for n in ast.walk(parse(path)) if isinstance(n, (ast.Import, ast.ImportFrom)))
    return [
        (alias.asname or alias.name, use)
        for statement in statements
        for alias in statement.names
        for use in islice(meanings(statement, alias.name, (path.parent, checkout)), 1)
    ]


def meanings(
    statement: ast.Import | ast.ImportFrom, name: str, roots: tuple[Path, ...]
) -> Iterator[Use]:
    """What an imported name may be, in the order in which Python looks."""
    module, member = name, None
    if isinstance(statement, ast.ImportFrom):
        module, member = statement.module or "", None if name == "*" else name
    for base in (root.joinpath(*module.split(".")) for root in roots):
        if member and (file := base / f"{member}.py").is_file():
            yield file, None
        files = Path(f"{base}.py"), base / "__init__.py"
        yield from ((file, member) for file in files if file.is_file())


@cache
def read(use: Use, checkout: Path) -> tuple[set[str], list[Use]]:
    """The k2 names in a file or a definition, and the other code that it uses."""
    path, name = use
    is_whole = name is None
    parts = [part for part in parse(path).body if is_whole or getattr(part, "name", "") == name]
    nodes = (node for part in parts for node in ast.walk(part))
    mentioned = {name} | {node.id for node in nodes if isinstance(node, ast.Name)}
    imported = (it for alias, it in imports(path, checkout) if is_whole or alias in mentioned)
    # A recipe's own files count whole. The shared package serves every recipe, so only in part.
    uses = [(file, it if checkout / "icefall" in file.parents else None) for file, it in imported]
    neighbours = [] if is_whole else [(path, other) for other in mentioned]
    return {found for part in parts for found in k2_names(part)}, uses + neighbours


def names_used(scripts: list[Path], checkout: Path) -> set[str]:
    pending: list[Use] = [(script, None) for script in scripts]
    seen, names = set(pending), set()
    while pending:
        found, uses = read(pending.pop(), checkout)
        names |= found
        pending += set(uses) - seen
        seen.update(uses)
    return names


def is_offered(name: str) -> bool:
    try:
        reduce(getattr, name.split(".")[1:], ctcgraph.k2)
    except AttributeError:
        return False
    return name.startswith("k2.")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("checkout", type=Path)
    checkout = parser.parse_args().checkout.resolve()
    lacking = {}
    for recipe in sorted(checkout.glob("egs/*/*/*/")):
        scripts = [path for glob in SCRIPTS for path in recipe.glob(glob) if recipe.name != "local"]
        if names := names_used(scripts, checkout):
            lacking[recipe.relative_to(checkout)] = sorted(
                name for name in names if not is_offered(name)
            )
    if not lacking:
        sys.exit(f"{checkout} has no recipe that uses k2")
    for recipe, missing in lacking.items():
        print(f"{recipe}: {' '.join(missing) or 'lacks none'}")
    whole = sum(not missing for missing in lacking.values())
    print(f"{whole} of {len(lacking)} recipes ({whole / len(lacking):.0%}) lack no name")


if __name__ == "__main__":
    main()
