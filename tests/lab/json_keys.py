"""The keys that release 0.1.0 printed as JSON. Every JSON result of a test's fedctl is compared with them."""

import functools
import itertools
import json
from pathlib import Path

_FILE = Path(__file__).resolve().parents[1] / "frozen/0.1.0/json-keys.json"


@functools.cache
def released():
    """By command: an object's keys, `[keys]` for a list of objects, and None for any other value."""
    return json.loads(_FILE.read_text("utf-8"))


def lost_keys(old, new, path=""):
    if isinstance(old, dict) and isinstance(new, dict):
        for key, below in old.items():
            yield from lost_keys(below, new[key], f"{path}.{key}") if key in new else [f"{path}.{key}"]
    elif isinstance(old, list) and isinstance(new, list):
        for entry in new:
            yield from lost_keys(old[0], entry, f"{path}[]")
    elif old is not None and new is not None:
        yield f"{path} has another type"


def command_of(words):
    words = [str(word) for word in words]
    name = " ".join(itertools.takewhile(lambda word: not word.startswith("-"), words))
    names = [known for known in released() if f"{name} ".startswith(f"{known} ")]
    # Each of these makes another command of it, with another result.
    is_other = {"--abort", "--drill", "--keep-data"} & set(words)
    return None if is_other or not names else max(names, key=len)


def assert_none_is_lost(words, result):
    __tracebackhide__ = True
    if result.stdout.startswith("{") and (command := command_of(words)):
        lost = sorted(set(lost_keys(released()[command], result.json())))
        assert lost == [], f"`fedctl {command}` no longer prints these keys of release 0.1.0"
