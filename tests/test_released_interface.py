"""A program written against a release keeps working: its names, arguments and flags all stay.

The two JSON files record what is released, and may only be added to.
"""

import ast
import dataclasses
import inspect
import json
from functools import reduce
from importlib import import_module
from pathlib import Path

import pytest
import typer

from tutelage.cli.app import app

NAMES = json.loads((Path(__file__).parent / "released_names.json").read_text())
COMMANDS = json.loads((Path(__file__).parent / "released_flags.json").read_text())


def as_signature(text):
    """The signature that this text, such as "(a, b=1)", spells."""
    arguments = ast.unparse(ast.parse(f"def f{text}: ...").body[0].args)
    return inspect.signature(eval(f"lambda {arguments}: None", {"inf": float("inf")}))


def breaks(released, current):
    """The ways in which a call that suited the released signature fails or changes now."""
    old, new = released.parameters, current.parameters
    for position, (name, before) in enumerate(old.items()):
        if name not in new:
            yield f"{name} is gone"
            continue
        now = new[name]
        by_position = before.kind is before.POSITIONAL_OR_KEYWORD
        if by_position and (now.kind is not before.kind or list(new).index(name) != position):
            yield f"{name} has moved"
        if before.default is not before.empty and now.default != before.default:
            yield f"{name} has another default"
    for name, now in new.items():
        if name not in old and now.default is now.empty:
            yield f"{name} is now required"


@pytest.mark.parametrize(
    ("now", "fault"),
    [
        ("(a)", "b is gone"),
        ("(a, c=0, b=1)", "b has moved"),
        ("(a, *, b=1)", "b has moved"),
        ("(a, b=2)", "b has another default"),
        ("(a, b=1, *, c)", "c is now required"),
    ],
)
def test_each_kind_of_break_is_seen(now, fault):
    assert list(breaks(as_signature("(a, b=1)"), as_signature(now))) == [fault]


def test_every_released_name_takes_the_calls_that_it_took():
    faults = []
    for key, signature in NAMES.items():
        module, path = key.split(":")
        *owners, name = path.split(".")
        owner = reduce(getattr, owners, import_module(module))
        fields = dataclasses.fields(owner) if dataclasses.is_dataclass(owner) else ()
        if not hasattr(owner, name) and name not in {field.name for field in fields}:
            faults.append(f"{key} is gone")
        elif signature is not None:
            current = inspect.signature(getattr(owner, name))
            faults += [f"{key}: {fault}" for fault in breaks(as_signature(signature), current)]
    assert faults == []


@pytest.mark.parametrize("name", COMMANDS)
def test_every_released_flag_is_taken_as_it_was(name):
    top = typer.main.get_command(app)
    parameters = (top.commands[name] if name else top).params
    arguments = iter(p for p in parameters if p.param_type_name == "argument")
    options = {flag: p for p in parameters for flag in p.opts + p.secondary_opts}
    unseen = {p.name for p in parameters if p.required}
    for released in COMMANDS[name]:
        for now in [options[flag] for flag in released["flags"]] or [next(arguments)]:
            default = getattr(now.default, "value", now.default)
            assert released["required"] or not now.required
            assert now.multiple or now.nargs == -1 or not released["many"]
            assert released["switch"] == getattr(now, "is_flag", False)
            assert released["default"] in (None, str(default))
            unseen.discard(now.name)
    assert not unseen, "a new argument is required"
