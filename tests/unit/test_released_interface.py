"""All that release 0.1.0 offered to scripts and programs is still there."""

import functools
import json
import re

import pytest

from fedctl import api
from tests.lab import json_keys
from tests.support import interface
from tests.support.paths import CHECKOUT, FROZEN

RELEASED = json.loads((FROZEN / "0.1.0/interface.json").read_text("utf-8"))
RELEASED_API = json.loads((FROZEN / "0.2.0/api.json").read_text("utf-8"))


def takes_every_call(old, new):
    """Whether each call that fits the parameters `old` fits `new` too."""
    old, new = old.split(), new.split()
    added = {word.removesuffix("=?"): word for word in new}
    for position, word in enumerate(old):
        name = word.removesuffix("=?")
        # A keyword may move, and may become positional.
        found = added.pop(name, None) or added.pop(name.removesuffix(":"), None)
        if found is None or (word != name and not found.endswith("=?")):
            return False
        if not (name.endswith(":") or name.startswith("*")) and new.index(found) != position:
            return False
    return all(word.endswith("=?") or word.startswith("*") for word in added.values())


@pytest.mark.parametrize(
    ("new", "fits"),
    [
        ("a b=? c:", True),
        ("a b=? d=? e:=? c:=?", True),
        ("b=? a c:", False),
        ("a b c:", False),
        ("a b:=? c:", False),
        ("a b=? c: d:", False),
        ("a b=?", False),
    ],
)
def test_a_changed_signature_is_noticed(new, fits):
    assert takes_every_call("a b=? c:", new) == fits


def test_every_command_takes_the_flags_and_arguments_that_it_took():
    present, lost = interface.commands(), []
    for name, old in RELEASED["commands"].items():
        new = present[name]
        for kind in ("flags", "switches"):
            lost += [f"{name} {flag}" for flag in set(old[kind].split()) - set(new[kind].split())]
        assert new["required"] == old["required"], name
        # An argument may become optional.
        for (is_required, count), (was_required, old_count) in zip(
            new["arguments"], old["arguments"], strict=True
        ):
            assert (is_required <= was_required, count) == (True, old_count), name
    assert lost == []


def test_the_exit_codes_are_the_same():
    assert RELEASED["exitCodes"].items() <= interface.exit_codes().items()


def test_every_function_of_the_api_takes_its_old_arguments():
    broken = []
    for name, old in RELEASED_API.items():
        new = interface.describe(functools.reduce(interface.member_of, name.split("."), api))
        if old is not None and (new is None or not takes_every_call(old, new)):
            broken.append(f"{name} took ({old}) and takes ({new})")
    assert broken == []


def test_the_snapshot_has_the_json_keys_of_every_command_that_prints_its_own():
    printing = {
        name.removeprefix("fedctl ")
        for name, old in RELEASED["commands"].items()
        if "--output" in old["flags"].split()
    }
    # These print a kubeconfig and a config file, whose keys are not fedctl's.
    assert printing - json_keys.released().keys() == {"kubeconfig", "config view"}


def test_a_lost_json_key_is_noticed():
    old = {"changes": [{"kind": None, "name": None}], "snapshot": {"bytes": None}, "server": None}
    new = {"changes": [{"kind": "Secret", "added": 1}], "snapshot": 5}
    assert list(json_keys.lost_keys(old, new)) == [".changes[].name", ".snapshot has another type", ".server"]
    assert json_keys.command_of(["members", "list", "-o", "json"]) == "members list"


def test_no_private_name_of_a_library_is_imported():
    private = re.compile(
        r"^\s*(from (?!fedctl)\S*\._|from (?!fedctl)\S+ import .*\b_[a-z]|import \S*\._)", re.M
    )
    assert private.search("    from typer._click import core")
    assert [
        path.name for path in (CHECKOUT / "fedctl").rglob("*.py") if private.search(path.read_text("utf-8"))
    ] == []
