"""Checks the imports of the Rust and Python sources.

Each part of the library may import only what the table in docs/architecture.md allows it. Within any
folder, the files and subfolders must not import each other in a cycle. A name counts as an import of
the file that defines it, through any number of re-exports.
"""

from __future__ import annotations

import ast
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LIBRARY, LEXICON = ROOT / "src", ROOT / "lexicon/src"
# Single files beside the parts, which all may use. The one error type holds the causes of every part.
SHARED = {"error.rs", "memory.rs", "threads.rs"}
# Each stands for its folder, so the files in that folder may use what it defines.
OWN_FILES = {"mod.rs", "lib.rs", "__init__.py"}
Names = tuple[str, ...]
Import = tuple[Path, Path]


@cache
def code_of(path: Path) -> str:
    """The file without its comments, strings and tests."""
    text = path.read_text(encoding="utf-8").split("#[cfg(test)]\nmod tests {")[0]
    return re.sub(r"""//[^\n]*|'\\?"'|"(?:\\.|[^"\\])*\"""", "", text, flags=re.DOTALL)


def paths_in(tree: str) -> Iterator[tuple[str, Names]]:
    """Each name that a `use` tree such as `a::{b, c as d}` binds, with its path."""
    tree = " ".join(tree.split())
    while group := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        items = [group[1] + item.strip() for item in group[2].split(",") if item.strip()]
        tree = tree[: group.start()] + ",".join(items) + tree[group.end() :]
    for item in tree.split(","):
        path, _, alias = item.strip().removesuffix("::self").partition(" as ")
        yield alias or path.rpartition(":")[2], tuple(path.split("::"))


@cache
def uses_of(path: Path) -> list[tuple[str, Names]]:
    trees = re.findall(r"\buse ([\w:{][^;]*);", code_of(path))
    return [use for tree in trees for use in paths_in(tree)]


def child(module: Path, name: str) -> Path | None:
    if module.name not in ("mod.rs", "lib.rs"):
        return None
    files = module.parent / f"{name}.rs", module.parent / name / "mod.rs"
    return next((file for file in files if file.exists()), None)


def parent(module: Path) -> Path:
    folder = module.parent.parent if module.name == "mod.rs" else module.parent
    return folder / "mod.rs" if (folder / "mod.rs").exists() else folder / "lib.rs"


def definition(module: Path, names: Names) -> Path:
    """The file that defines what `names` means in `module`. Other crates' names give `module`."""
    if not names:
        return module
    name, rest = names[0], names[1:]
    if name == "crate":
        return definition(next(up for up in module.parents if up.name == "src") / "lib.rs", rest)
    if name == "super":
        return definition(parent(module), rest)
    if name == "ctcgraph_lexicon":
        return LEXICON / "lib.rs"
    imported = dict(uses_of(module)).get(name)
    if (inner := child(module, name)) and (rest or not imported):
        return definition(inner, rest)
    return (
        definition(module, imported + rest) if imported and imported[0] != name else inner or module
    )


def rust_imports(crate: Path) -> Iterator[Import]:
    for path in sorted(crate.rglob("*.rs")):
        code = re.sub(r"\buse [\w:{][^;]*;", "", code_of(path))
        written = [tuple(each.split("::")) for each in re.findall(r"(?<!:)\b\w+(?:::\w+)+", code)]
        # What a file only re-exports is an import of those who use it.
        used = [
            names for name, names in uses_of(path) if re.search(rf"\b{re.escape(name)}\b", code)
        ]
        yield from ((path, definition(path, names)) for names in written + used)


def python_imports(package: Path) -> Iterator[Import]:
    """The package's imports of itself, also those in functions, but not those for type checkers."""
    for path in sorted(package.rglob("*.py")):
        text = re.sub(r"if TYPE_CHECKING:\n(    .*\n)+", "", path.read_text(encoding="utf-8"))
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.ImportFrom):
                start = path.parents[node.level - 1] if node.level else package.parent
                base = start.joinpath(*(node.module or "").split("."))
                for name in node.names:
                    module = base / name.name
                    files = [module.with_suffix(".pyi"), module.with_suffix(".py")]
                    files += [module / "__init__.py", base.with_suffix(".py"), base / "__init__.py"]
                    yield from [(path, file) for file in files if file.exists()][:1]


def forbidden_imports() -> Iterator[str]:
    text = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    rules = dict(re.findall(r"^\| `src/(\w+)` \|.*\| (.*) \|$", text, re.MULTILINE))
    for path, target in sorted(set(rust_imports(LIBRARY))):
        part, *inner = path.relative_to(LIBRARY).parts
        owner = target.relative_to(LIBRARY).parts[0] if LIBRARY in target.parents else "lexicon"
        rule = rules.get(part, "nothing, since docs/architecture.md has no row for it")
        allowed = {part, "lib.rs", *SHARED, *re.findall(r"`(\w+)`", rule)}
        if rule == "All of the above":
            allowed |= {"lexicon", *list(rules)[: list(rules).index(part)]}
        if inner and owner not in allowed:
            yield f"{path.relative_to(ROOT)} imports `{owner}`, but its part may import: {rule}"


def cycles(imports: set[Import]) -> Iterator[str]:
    folders: dict[Path, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for path, target in imports:
        folder = next(up for up in path.parents if up in target.parents)
        user, used = (each.relative_to(folder).parts[0] for each in (path, target))
        if user != used and used not in OWN_FILES and not (folder == LIBRARY and used in SHARED):
            folders[folder][user].add(used)
    for folder, graph in sorted(folders.items()):
        try:
            TopologicalSorter({user: sorted(graph[user]) for user in sorted(graph)}).prepare()
        except CycleError as error:
            yield f"{folder.relative_to(ROOT)} has a cycle: {' -> '.join(reversed(error.args[1]))}"


def violations() -> Iterator[str]:
    yield from forbidden_imports()
    crates = LIBRARY, LEXICON, ROOT / "python/src"
    imports = {each for crate in crates for each in rust_imports(crate)}
    yield from cycles(imports | set(python_imports(ROOT / "python/ctcgraph")))


if __name__ == "__main__":
    sys.exit("\n".join(violations()) or None)
