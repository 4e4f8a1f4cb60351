"""What the user asked of `init`, read and checked without a cluster."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from fedctl.base.errors import InputError
from fedctl.base.objects import Obj
from fedctl.cert.supplied import read_supplied
from fedctl.config import rules
from fedctl.config import settings as explicit
from fedctl.config.flags import NAMESPACE
from fedctl.config.model import Config
from fedctl.config.settings import Settings
from fedctl.config.validation import path_to_unset, stored_form, validate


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

    @property
    def namespace(self) -> str | None:
        namespace: str | None = explicit.get(self.settings, NAMESPACE)
        return namespace

    def on_top_of(self, stored: Settings) -> Config:
        # A stored digest vouches only for the archive that it was checked against.
        replaces_crds = self.crds is not None or "karmadaCRDs" in self.unset
        dropped = [*self.unset, *(["karmadaCRDsSHA256"] if replaces_crds else [])]
        verdict = validate(explicit.merge(explicit.without(stored, dropped), self.settings))
        if problems := verdict.wrong_values + verdict.conflicts:
            raise InputError.of(problems)
        return verdict.config


def _load_crds(config: Config, settings: Settings) -> list[Obj]:
    from fedctl.manifests import crd_sources  # Only a run with --crds pays for the import.

    crds = crd_sources.load(config.crds, config.crds_sha256 or None)
    explicit.put(settings, "karmadaCRDs", crd_sources.display_name(config.crds))
    return crds


def read_request(
    typed: Mapping[str, list[str]], unset: Sequence[str] = (), problems: Sequence[str] = ()
) -> Request:
    """`problems` are those that the caller found in its own flags; all are reported together."""
    settings, wrong = explicit.from_flags(typed)
    verdict = validate(settings)
    supplied, unreadable = read_supplied(verdict.config)
    wrong = [*problems, *wrong, *verdict.wrong_values, *unreadable]
    paths = []
    for name in unset:
        try:
            paths.append(path_to_unset(name))
        except ValueError as error:
            wrong.append(f"--unset: {error}")
    settings, crds = stored_form(verdict.config), None
    certain = any(conflict.follows_from(settings) for conflict in rules.conflicts(verdict.config))
    # A download is not worth starting for a command that will be refused.
    if verdict.config.crds and not ((wrong or certain) and "://" in verdict.config.crds):
        try:
            crds = _load_crds(verdict.config, settings)
        except InputError as error:
            wrong.append(f"--crds: {error}")
    if wrong or certain:
        raise InputError.of(wrong + verdict.conflicts)
    return Request(settings, verdict.config, verdict.conflicts, tuple(paths), supplied, crds)
