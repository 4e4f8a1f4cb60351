"""Config files: checking one, reading the stored settings as one, and exporting one as a Job."""

from collections.abc import Mapping
from pathlib import Path

from fedctl.api.calls import CURRENT_CONTEXT, Host, opened_host
from fedctl.api.results import Report
from fedctl.base.errors import InputError
from fedctl.base.files import user_path
from fedctl.base.objects import Obj
from fedctl.base.progress import Reporter

Typed = Mapping[str, list[str]]
"""The values of init's flags, by the paths of their settings."""


def validate_file(file: str, typed: Typed, reporter: Reporter) -> Report[None]:
    """A config file or a fleet file."""
    from fedctl.config.load import rules
    from fedctl.config.load.init_file import FleetFileError
    from fedctl.manifests.blueprint import try_rendering
    from fedctl.plane.plan.request import read_request

    try:
        request = read_request(typed, file=file)
    except FleetFileError as other:
        from fedctl.member.fleet.targets import load_candidates

        names = [candidate.member.name for candidate in load_candidates(other.document)]
        return Report({"valid": True, "settings": None, "members": names}, None)
    try_rendering(request.config, request.supplied)
    for warning in (*request.warnings, *rules.advice(request.config)):
        reporter.warn(warning)
    return Report({"valid": True, "settings": request.settings}, None)


def stored_config(host: Host = CURRENT_CONTEXT, *, reporter: Reporter | None = None) -> Obj:
    """A whole config file, with the settings that the control plane has stored."""
    from fedctl.config.flags import NAMESPACE
    from fedctl.config.load.init_file import as_file, to_file_form
    from fedctl.config.load.settings import put

    with opened_host(host, reporter, changes=False) as (_, store):
        settings = to_file_form(store.install().config)
    put(settings, NAMESPACE, store.namespace)
    return as_file(settings)


def export(
    directory: str, file: str, typed: Typed, files_secret: str, reporter: Reporter, *, dry_run: bool
) -> Report[Path]:
    """The detail is the file of the namespace."""
    from fedctl.config.load import rules
    from fedctl.config.load.init_file import gather
    from fedctl.init import export as exporting
    from fedctl.manifests.blueprint import try_rendering
    from fedctl.manifests.export import NAMESPACE_FILE, files

    place, given = user_path(directory), gather(typed, file)
    if problems := given.wrong_values + given.conflicts:
        raise InputError.of(problems)
    settings = exporting.settings_for_the_job(given.config, files_secret)
    try_rendering(given.config, {})
    for warning in (*given.warnings, *rules.advice(given.config)):
        reporter.warn(warning)
    written = exporting.write(place, files(given.config, settings, files_secret), file, dry_run=dry_run)
    return Report({"directory": str(place), "files": list(map(str, written))}, place / NAMESPACE_FILE)
