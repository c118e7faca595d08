"""Lists what a program may use of the package, and finds what breaks an earlier list.

Run as a script, it prints the part of the list that the manual shows, which is a release's snapshot.
A line is a signature, or a fact that must stay as it is.
`Class().name` is a member of an instance.
"""

from __future__ import annotations

import ast
import enum
import importlib
import inspect
import pkgutil
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from inspect import Parameter, Signature
from pathlib import Path
from types import ModuleType
from typing import Generic

PROTOCOLS = {
    f"__{name}__"
    for name in ("call", "contains", "eq", "getitem", "hash", "iter", "len", "next", "setitem")
}
SET_BY_IMPORT = {"__cached__", "__doc__", "__file__", "__name__", "__package__"}
POSITIONAL = Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD
BY_KEYWORD = Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY
VARIADIC = Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD


def describe(package: ModuleType) -> list[str]:
    """The interface of a package and of its public submodules."""
    return sorted(set(_describe_module(package)))


def _describe_module(module: ModuleType) -> Iterator[str]:
    path = module.__name__
    yield path
    for name in getattr(module, "__all__", ()):
        yield from _describe_value(f"{path}.{name}", getattr(module, name))
    for name, value in vars(module).items():
        is_metadata = name.startswith("__") and isinstance(value, str) and name not in SET_BY_IMPORT
        if is_metadata or _is_home_of_export(module, name):
            yield f"{path}.{name}"
    for child in pkgutil.iter_modules(vars(module).get("__path__", [])):
        if not child.name.startswith("_"):
            yield from _describe_module(importlib.import_module(f"{path}.{child.name}"))


def _is_home_of_export(module: ModuleType, name: str) -> bool:
    package = importlib.import_module(module.__package__ or module.__name__)
    return name in package.__all__ and inspect.getmodule(vars(module)[name]) is module


def _describe_value(path: str, value: object) -> Iterator[str]:
    yield path
    if inspect.isclass(value):
        yield from _describe_class(path, value)
    elif callable(value):
        yield path + _signature(value)
    elif type(value) is int:
        yield f"{path} == {value}"


def _describe_class(path: str, cls: type) -> Iterator[str]:
    package = path.partition(".")[0]
    bases = [base for base in cls.__mro__[1:] if base not in (object, Generic)]
    ours = [cls, *(base for base in bases if base.__module__.partition(".")[0] == package)]
    for base in bases:
        if base not in ours or "._" not in base.__module__:
            yield f"{path} derives from {base.__name__}"
    if any({"__init__", "__new__"} & vars(base).keys() for base in ours):
        with suppress(ValueError):  # A native class that only the package makes has none.
            yield path + _signature(cls)
    if issubclass(cls, tuple):
        # One more field would break a program that unpacks it.
        yield f"{path} has {len(cls._fields)} fields"

    for name in {name for base in ours for name in (*vars(base), *_fields(base))}:
        member = inspect.getattr_static(cls, name, None)
        if name in PROTOCOLS and member is not None:
            yield f"{path}().{name}"
        elif name.startswith("_"):
            continue
        elif isinstance(member, (staticmethod, classmethod)):
            yield f"{path}.{name}{_signature(getattr(cls, name))}"
        elif callable(member):
            yield f"{path}().{name}{_signature(member, skip=1)}"
        else:
            yield f"{path}().{name}"
            if isinstance(member, property) and member.fset:
                yield f"{path}().{name} can be set"


def _fields(cls: type) -> Iterator[str]:
    """The attributes that a class declares, or that its methods assign."""
    yield from inspect.get_annotations(cls)
    for method in filter(inspect.isfunction, vars(cls).values()):
        try:
            source = textwrap.dedent(inspect.getsource(method))
        except OSError:  # A dataclass or a named tuple has generated it.
            continue
        for node in ast.walk(ast.parse(source)):
            is_assigned = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
            if is_assigned and ast.unparse(node.value) == "self":
                yield node.attr


def _signature(function: Callable[..., object], skip: int = 0) -> str:
    parameters = list(inspect.signature(function).parameters.values())[skip:]
    return str(Signature(list(map(_plain, parameters))))


def _plain(parameter: Parameter) -> Parameter:
    """Without its annotation, and with a default that prints as a literal."""
    default = parameter.default
    default = default.name if isinstance(default, enum.Enum) else default
    return parameter.replace(annotation=Parameter.empty, default=default)


def shown(lines: Iterable[str], manual: str) -> list[str]:
    """The lines of which every name occurs in the manual's examples or between its backticks."""
    code = re.findall(r"```.*?```|`[^`]+`", manual, re.DOTALL)
    names = {*re.findall(r"\w+", " ".join(code)), *PROTOCOLS}

    def is_shown(line: str) -> bool:
        subject, _, fact = _parse(line)[0].partition(" ")
        base = re.findall(r"derives from (\w+)", fact)
        return names.issuperset(re.findall(r"\w+", subject) + base)

    return list(filter(is_shown, lines))


def breaks(released: Iterable[str], current: Iterable[str]) -> list[str]:
    """What would stop a program that was written against `released`."""
    offered = dict(map(_parse, current))
    found = []
    for subject, old in map(_parse, released):
        if subject not in offered:
            found.append(f"{subject}: this is gone")
        elif old is not None:
            found += (f"{subject}: {fault}" for fault in _faults(old, offered[subject]))
    return found


def _parse(line: str) -> tuple[str, Signature | None]:
    call = re.fullmatch(r"(\S+?\w)\((?!\)\.)(.*)\)", line)
    if not call:
        return line, None
    # Each default becomes its own text, so that none needs an import.
    function = ast.parse(f"lambda {call[2]}: None", mode="eval")
    arguments = function.body.args
    for defaults in (arguments.defaults, arguments.kw_defaults):
        defaults[:] = [node and ast.Constant(ast.unparse(node)) for node in defaults]
    return f"{call[1]}()", inspect.signature(eval(ast.unparse(function)))


def _faults(old: Signature, new: Signature) -> Iterator[str]:
    positional = [each for each in new.parameters.values() if each.kind in POSITIONAL]
    successors = set()
    for position, was in enumerate(old.parameters.values()):
        if was.kind in VARIADIC:
            if all(each.kind != was.kind for each in new.parameters.values()):
                yield f"{was} is gone"
            continue
        in_place = positional[position] if position < len(positional) else None
        now = in_place if was.kind == Parameter.POSITIONAL_ONLY else new.parameters.get(was.name)
        if now is None:
            yield f"{was.name} is not accepted"
            continue
        successors.add(now.name)
        if was.kind in BY_KEYWORD and now.kind not in BY_KEYWORD:
            yield f"{was.name} is not a keyword"
        if was.kind in POSITIONAL and now is not in_place:
            yield f"{was.name} is not argument {position + 1}"
        if not _keeps_default(was.default, now.default):
            yield f"{was.name} does not default to {was.default}"
    for now in new.parameters.values():
        is_required = now.default is Parameter.empty and now.kind not in VARIADIC
        if is_required and now.name not in successors:
            yield f"{now.name} is required"


def _keeps_default(old: object, new: object) -> bool:
    if old is Parameter.empty:
        return True
    if old == "Ellipsis":  # PyO3 shows only the defaults that are literals.
        return new is not Parameter.empty
    # None leaves the choice to the function, which its own tests hold to the old result.
    return new in (old, "None")


if __name__ == "__main__":
    root = Path(__file__).parents[2]
    pages = [page.read_text("utf-8") for page in (root / "README.md", *root.glob("docs/*.md"))]
    print(*shown(describe(importlib.import_module("ctcgraph")), "".join(pages)), sep="\n")
