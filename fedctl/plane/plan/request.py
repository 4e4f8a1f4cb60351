"""What the user asked of `init`, read and checked without a cluster."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from fedctl.base.errors import InputError
from fedctl.base.objects import Obj, Ref
from fedctl.config.flags import NAMESPACE, flag_for
from fedctl.config.load import fitness, named_files, rules
from fedctl.config.load import settings as explicit
from fedctl.config.load.init_file import gather
from fedctl.config.load.settings import Settings
from fedctl.config.load.validation import path_to_unset, validate
from fedctl.config.models.config import Config
from fedctl.config.releases import KNOWN


@dataclass(frozen=True)
class Scope:
    """What an operation may change, and what it must keep. Each declares its own; the default suits upkeep."""

    may_resize_etcd: bool = False
    may_turn_on_failover: bool = False
    """Only for an operation that shows first what would be evicted."""
    may_switch_encryption: bool = True
    """Not for one that can be rolled back."""
    adds_storage_key: bool = False
    advises_restore_for_more_members: bool = True
    """Where etcd's storage has room for only one."""
    brings_data: bool = False
    """That data's CA and defaults stay, though etcd does not hold it yet."""
    has_foreign_settings: bool = False
    """The stored settings come from Pods that are not fedctl's, so they are untried and have encrypted nothing."""
    has_judged_the_release: bool = False
    """Its own plan has seen to a release that fedctl does not know."""
    waived_checks: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Request:
    settings: Settings
    config: Config
    """Of these settings alone, without the stored ones."""
    conflicts: list[str]
    """Rules that these settings break, unless stored ones complete them."""
    unset: tuple[str, ...] = ()
    supplied: Mapping[str, str] = field(default_factory=dict, repr=False)
    crds: list[Obj] | None = field(default=None, repr=False)
    is_complete: bool = False
    """It came from a file, which replaces the stored settings."""
    warnings: Sequence[str] = ()
    renew: bool = False
    state: Mapping[str, object] = field(default_factory=dict)
    """Changes of the state, as an upgrade makes."""
    packed_crds: bytes | None = field(default=None, repr=False)
    """In place of the stored CRDs. Empty for the built-in ones."""
    brought: tuple[Ref, ...] = ()
    """The user's Secrets and ConfigMaps that a backup holds."""
    scope: Scope = field(default_factory=Scope)

    @property
    def namespace(self) -> str | None:
        namespace: str | None = explicit.get(self.settings, NAMESPACE)
        return namespace

    def on_top_of(self, stored: Settings) -> Config:
        # A stored digest vouches only for the archive that it was checked against.
        replaces_crds = self.crds is not None or "karmadaCRDs" in self.unset
        dropped = [*self.unset, *(["karmadaCRDsSHA256"] if replaces_crds else [])]
        verdict = validate(
            self.settings
            if self.is_complete
            else explicit.merge(explicit.without(stored, dropped), self.settings)
        )
        unfit = _newly_unfit(verdict.config, {} if self.scope.has_foreign_settings else stored)
        if problems := verdict.wrong_values + verdict.conflicts + unfit:
            raise InputError.of(problems)
        return verdict.config


def _newly_unfit(config: Config, stored: Settings) -> list[str]:
    """What is stored already never blocks a run, such as the one that would repair it."""
    faults = list(fitness.of_control_plane(config))
    earlier = set(fitness.of_control_plane(validate(stored).config)) if faults else set()
    return fitness.by_flag(fault for fault in faults if fault not in earlier)


def _load_crds(config: Config, settings: Settings) -> list[Obj]:
    from fedctl.manifests import crd_sources  # Only a run with --crds pays for the import.

    crds = crd_sources.load(config.crds, config.crds_sha256 or None)
    explicit.put(settings, "karmadaCRDs", crd_sources.display_name(config.crds))
    return crds


def _with_way_out(error: InputError) -> InputError:
    """Karmada's guides name the archives of releases long past."""
    built_in = f"for Karmada {KNOWN}, leave out --crds (karmadaCRDs in a file): their CRDs are built in"
    error.next_step = f"{error.next_step}; or, {built_in}" if error.next_step else built_in
    return error


def _read_key_files(config: Config) -> tuple[dict[str, str], list[str]]:
    if not any(map(config.at, explicit.KEY_FILES)):
        return {}, []
    from fedctl.cert.supplied import read_supplied  # A wrong flag is reported without importing cryptography.

    return read_supplied(config)


def _unusable_recipients(config: Config) -> list[str]:
    if not (keys := config.maintenance.backup.recipients):
        return []
    from fedctl.cert import age_keys

    try:
        age_keys.recipients(keys, ())
    except InputError as error:
        return [error.cause.replace("--recipient", flag_for("maintenance.backup.recipients"), 1)]
    return []


def read_request(
    typed: Mapping[str, list[str]],
    unset: Sequence[str] = (),
    problems: Sequence[str] = (),
    file: str = "",
    spec: Settings | None = None,
) -> Request:
    """`problems` are those that the caller found in its own flags; all are reported together."""
    given = gather(typed, file, spec)
    config = given.config
    supplied, unreadable = _read_key_files(config)
    wrong = [*problems, *given.wrong_values, *unreadable, *_unusable_recipients(config)]
    paths = []
    for name in unset:
        try:
            paths.append(named_files.stored_as(path_to_unset(name)))
        except ValueError as error:
            wrong.append(f"--unset: {error}")
    if file and unset:
        wrong.append("--unset cannot be combined with --config: a file replaces all stored settings")
    settings, crds = config.explicit(), None
    certain = any(file or conflict.follows_from(settings) for conflict in rules.conflicts(config))
    # A download is not worth starting for a command that will be refused.
    if config.crds and not ((wrong or certain) and "://" in config.crds):
        try:
            crds = _load_crds(config, settings)
        except InputError as error:
            wrong.append(f"--crds: {_with_way_out(error)}")
    if wrong or certain:
        raise InputError.of(wrong + given.conflicts)
    return Request(
        settings, config, given.conflicts, tuple(paths), supplied, crds, bool(file), given.warnings
    )


def request_for(settings: Settings | None = None, state: Mapping[str, object] | None = None) -> Request:
    """These settings on top of the stored ones, and these changes of the state."""
    verdict = validate(settings or {})
    if verdict.wrong_values:
        raise InputError.of(verdict.wrong_values)
    return Request(verdict.config.explicit(), verdict.config, [], state=state or {})
