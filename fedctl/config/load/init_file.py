"""karmadactl's `KarmadaInitConfig` file, and flags on top of it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from pydantic import Field, JsonValue, ValidationError

from fedctl.base.advice import advised
from fedctl.base.errors import InputError
from fedctl.config.components import ADDONS, COMPONENTS
from fedctl.config.load import container_rules, fitness, named_files
from fedctl.config.load import settings as explicit
from fedctl.config.load.rules import SERVERS
from fedctl.config.load.settings import NOT_STORED, Settings
from fedctl.config.load.validation import paths, setting_of, validate
from fedctl.config.models.config import Config
from fedctl.config.models.section import Section

if TYPE_CHECKING:
    from fedctl.config.load.file import Document

API_VERSION = "config.karmada.io/v1alpha1"
KIND = "KarmadaInitConfig"


class InitFile(Section):
    api_version: Literal["config.karmada.io/v1alpha1"]
    kind: Literal["KarmadaInitConfig"]
    metadata: dict[str, JsonValue] = {}
    spec: Config = Field(default_factory=Config)


class Gathered(NamedTuple):
    config: Config
    wrong_values: list[str]
    conflicts: list[str]
    warnings: list[str]


def as_file(settings: Settings) -> Settings:
    return {"apiVersion": API_VERSION, "kind": KIND, "spec": settings}


def _without_zero_values(spec: Settings) -> Settings:
    """To karmadactl an empty text or a zero means "not set", and files made by programs are full of them."""
    unset = [
        path
        for path in paths()
        if (value := explicit.get(spec, path)) in ("", 0, [], {}) or (value == "0s" and "validity" in path)
        # Fields that karmadactl lacks mean what they say.
        if not isinstance(value, bool)
        and not path.endswith("priorityClass")
        and "securityContext." not in path
    ]
    spec = explicit.without(spec, unset)
    for component in (*COMPONENTS, *ADDONS):
        arguments = explicit.get(spec, f"{component.setting}.extraArgs")
        if isinstance(arguments, list):
            explicit.put(spec, f"{component.setting}.extraArgs", [_argument(entry) for entry in arguments])
    return spec


def _argument(entry: Any) -> Any:
    """karmadactl makes `--name` of an empty value. `name: "name="` keeps the equals sign."""
    if not isinstance(entry, dict) or entry.get("value", "") != "":
        return entry
    bare = {key: value for key, value in entry.items() if key != "value"}
    name = bare.get("name")
    return bare | {"name": name[:-1], "value": ""} if isinstance(name, str) and name.endswith("=") else bare


def to_file_form(config: Config) -> Settings:
    """Stored settings as a file that gives them again."""
    # In a file, local settings would beat the external etcd that is in use.
    unused = ["etcd.local"] if config.storage == "external" else []
    result = explicit.without(config.explicit(), [*NOT_STORED, *unused])
    for component in (*COMPONENTS, *ADDONS):
        if arguments := explicit.get(result, path := f"{component.setting}.extraArgs"):
            spelt = [{"name": f"{arg['name']}="} if arg.get("value") == "" else arg for arg in arguments]
            explicit.put(result, path, spelt)
    return result


class FleetFileError(InputError):
    """It has the document, since standard input cannot be read twice."""

    def __init__(self, document: "Document") -> None:
        cause = f"{document.where(('kind',))}: this is a fleet file, and not a {KIND}"
        super().__init__(cause, next_step=f"pass it to `{advised('members apply -f FILE')}`")
        self.document = document


def _open(path: str) -> "Document":
    from fedctl.base.allowance import MAX_BYTES
    from fedctl.config.load.file import read_document

    document = read_document(path, MAX_BYTES)
    if document.data.get("kind") == "Fleet" or ("members" in document.data and "spec" not in document.data):
        raise FleetFileError(document)
    return document


def _read(document: "Document") -> tuple[Settings, list[str], list[str]]:
    """The file's valid settings, what is wrong with the rest, and warnings."""
    from fedctl.config.load.blanks import mark_blanks, settle_blanks
    from fedctl.config.load.spellings import respell

    mark_blanks(document)
    warnings = respell(document, InitFile)
    stray = settle_blanks(document, InitFile)
    spec, wrong = document.data.get("spec", {}), list[str]()
    try:
        InitFile.model_validate(document.data | ({"spec": {}} if isinstance(spec, dict) else {}))
    except ValidationError as error:
        wrong = document.problems(error, InitFile)
    if not isinstance(spec, dict) or document.data.get("kind") != KIND:
        return {}, wrong, warnings
    spec = _without_zero_values(spec)
    if explicit.get(spec, "etcd.local") and explicit.get(spec, "etcd.external"):
        warnings.append(
            f"{document.where(('spec', 'etcd', 'external'))}: not used, since etcd.local is given too"
        )
        spec = explicit.without(spec, ["etcd.external"])
    verdict = validate(spec, lambda error: document.problems(error, Config, ("spec",)))
    return verdict.config.explicit(), wrong + stray + verdict.wrong_values, warnings


def _unfit(config: Config, document: "Document", flags: Settings) -> list[str]:
    """Each by its line in the file, unless a flag gave that setting."""
    in_file, by_flag = [], []
    for at, text in fitness.of_control_plane(config):
        if explicit.get(flags, setting_of(at)) is None:
            in_file.append((("spec", *at), text))
        else:
            by_flag.append((at, text))
    return document.listed(in_file) + fitness.by_flag(by_flag)


def gather(typed: Mapping[str, list[str]], file: str = "", spec: Settings | None = None) -> Gathered:
    """The settings of one command line. `typed` has the flags' texts by path; a program gives a `spec`."""
    document = _open(file) if file else None
    base, wrong, warnings = _read(document) if document else ({}, [], [])
    flags, bad_syntax = explicit.from_flags(typed)
    if spec:
        base = explicit.merge(base, spec) if document else spec
    if explicit.get(flags, "etcd.local.storageMode") and not explicit.get(flags, SERVERS):
        base = explicit.without(base, ["etcd.external"])
    merged, unreadable = named_files.with_contents(explicit.merge(base, flags))
    verdict = validate(merged)
    # A rule could only mislead about a value that the file has wrong.
    conflicts = [] if wrong else verdict.conflicts
    wrong += bad_syntax + unreadable + verdict.wrong_values
    if document:
        wrong += _unfit(verdict.config, document, flags)
    else:
        # Stored settings may yet fix these, as with a mount for the file that an argument names.
        conflicts += fitness.by_flag(fitness.of_control_plane(verdict.config))
    server = verdict.config.components.api_server
    warnings += container_rules.tight_memory(server.resources, verdict.config.resource_limits)
    return Gathered(verdict.config, wrong, conflicts, warnings)
