"""Settings are the explicit values alone, as nested dicts; this is how they are built and merged."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from fedctl.base.objects import dig
from fedctl.base.text import split_commas
from fedctl.config import extra_args
from fedctl.config.flags import FLAGS, NAMESPACE, Flag

Settings = dict[str, Any]

KEY_FILES = (
    "certificates.caCertFile",
    "certificates.caKeyFile",
    "etcd.external.caFile",
    "etcd.external.certFile",
    "etcd.external.keyFile",
)
# These describe one run on one machine. What the files hold is stored with the keys.
NOT_STORED = (
    "hostCluster.kubeconfig",
    "hostCluster.context",
    "hostCluster.apiEndpoint",
    "hostCluster.secretRef",
    *KEY_FILES,
    # The state has the version, which only an upgrade moves.
    "karmadaVersion",
    "karmadaDataPath",
    "karmadaPKIPath",
    "waitComponentReadyTimeout",
    NAMESPACE,
)
# Members may be connecting to a name that an earlier run added, so a later flag never drops one.
_ACCUMULATING = ("certificates.externalDNS", "certificates.externalIP")


def get(settings: Settings, path: str) -> Any:
    return dig(settings, *path.split("."))


def put(settings: Settings, path: str, value: Any) -> None:
    *sections, key = path.split(".")
    for section in sections:
        if not isinstance(settings.get(section), dict):
            settings[section] = {}
        settings = settings[section]
    settings[key] = value


def without(settings: Settings, paths: Iterable[str]) -> Settings:
    """A copy that lacks these paths, and the sections that they leave empty."""
    rest = dict(settings)
    for path in paths:
        key, _, below = path.partition(".")
        if below and isinstance(rest.get(key), dict):
            rest[key] = without(rest[key], [below])
        if not below or rest.get(key) == {}:
            rest.pop(key, None)
    return rest


def parse_arguments(texts: Iterable[str]) -> list[dict[str, str]]:
    """`--a=1,2,--b` is two flags: a piece that does not start with `--` belongs to the value before it."""
    flags: list[str] = []
    for text in filter(str.strip, texts):
        for piece in text.split(","):
            if piece.lstrip().startswith("--"):
                flags.append(piece.lstrip()[2:])
            elif flags and "=" in flags[-1]:
                flags[-1] += f",{piece}"
            else:
                raise ValueError(f"{piece!r} is not of the form --name or --name=value")
    split = [flag.partition("=") for flag in flags]
    entries = [{"name": name} | ({"value": value} if equals else {}) for name, equals, value in split]
    return extra_args.on_top_of([], entries)


def parse_labels(texts: Iterable[str]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for piece in split_commas(texts):
        key, equals, value = (part.strip() for part in piece.partition("="))
        if not equals:
            raise ValueError(f"{piece!r} is not of the form key=value")
        if labels.setdefault(key, value.removeprefix("=")) != value.removeprefix("="):
            raise ValueError(f"{key!r} is given two values")
    return labels


def _parse_annotations(texts: Iterable[str]) -> dict[str, str]:
    """One to a flag, since their values often hold commas."""
    pairs = [text.partition("=") for text in texts if text]
    for key, equals, _ in pairs:
        if not equals:
            raise ValueError(f"{key!r} is not of the form key=value")
    return {key: value for key, _, value in pairs}


def _value_of(flag: Flag, texts: list[str]) -> Any:
    for text in texts:
        if "\0" in text or any("\ud800" <= character <= "\udfff" for character in text):
            raise ValueError(f"{text!r} is not UTF-8 text")
    match flag.shape:
        case "list":
            return list(dict.fromkeys(split_commas(texts))) or None
        case "labels":
            return parse_labels(texts) or None
        case "annotations":
            return _parse_annotations(texts) or None
        case "arguments":
            return parse_arguments(texts) or None
        case "boolean":
            return texts[-1] == "true"
        case "blankable":
            return texts[-1]
        case "text":
            return texts[-1] or None


def from_flags(typed: Mapping[str, list[str]]) -> tuple[Settings, list[str]]:
    """The settings that flags give (their texts by path), and what is wrong with their syntax."""
    settings: Settings = {}
    problems = []
    for path, texts in typed.items():
        try:
            value = _value_of(FLAGS[path], texts)
        except ValueError as error:
            problems.append(f"{FLAGS[path].name}: {error}")
        else:
            if value is not None:
                put(settings, path, value)
    return settings, problems


def leaves(settings: Settings, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, dict) and f"{prefix}{key}" not in FLAGS:
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def merge(base: Settings, flags: Settings) -> Settings:
    """Flags on top of stored settings or a file's."""
    merged = copy.deepcopy(base)
    if get(flags, "karmadaCRDs") not in (None, get(base, "karmadaCRDs")):
        merged = without(merged, ["karmadaCRDsSHA256"])
    for path, value in leaves(flags):
        earlier, shape = get(base, path), FLAGS[path].shape if path in FLAGS else "text"
        if isinstance(earlier, list) and shape == "arguments":
            value = extra_args.on_top_of(earlier, value)
        elif isinstance(earlier, dict) and shape == "annotations":
            value = earlier | value
        elif isinstance(earlier, list) and path in _ACCUMULATING:
            value = earlier + [entry for entry in value if entry not in earlier]
        put(merged, path, value)
    return merged


def dropped(stored: Settings, wanted: Settings) -> list[str]:
    """The paths of the settings that `wanted` lacks. Of a list or a mapping, it names the entries."""
    found = []
    for path, value in leaves(stored):
        kept = get(wanted, path)
        if path.endswith(".extraArgs"):
            value, kept = ([f"--{entry['name']}" for entry in side or []] for side in (value, kept))
        if isinstance(value, list | dict) and all(isinstance(entry, str) for entry in value):
            if lost := [entry for entry in value if entry not in (kept or ())]:
                found.append(f"{path} ({', '.join(lost)})")
        elif kept is None or (isinstance(value, list) and len(kept) < len(value)):
            found.append(path if kept is None else f"{len(value) - len(kept)} of {path}")
    return found
