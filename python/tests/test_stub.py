"""The stub says what the native module has."""

import ast
from pathlib import Path

from ctcgraph import _native


def public(names):
    return {name for name in names if not name.startswith("_")}


def test_the_stub_lists_what_the_native_module_has():
    stub = ast.parse(Path(_native.__file__).with_name("_native.pyi").read_text(encoding="utf-8"))
    listed = {n.name: n for n in stub.body if isinstance(n, (ast.ClassDef, ast.FunctionDef))}
    constants = public(node.target.id for node in stub.body if isinstance(node, ast.AnnAssign))
    assert public(listed) | constants == public(dir(_native))
    for name in public(listed):
        if isinstance(node := listed[name], ast.ClassDef):
            classes = [node, *(listed[base.id] for base in node.bases)]
            members = (getattr(member, "name", "_") for each in classes for member in each.body)
            assert public(members) == public(dir(getattr(_native, name))), name
