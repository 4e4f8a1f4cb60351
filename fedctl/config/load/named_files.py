"""Files whose contents become settings. They hold no secret, so backups, exports and diffs carry them along."""

import json
from collections.abc import Callable

from pydantic import ValidationError

from fedctl.base.errors import InputError
from fedctl.config.flags import flag_for
from fedctl.config.load import settings as explicit
from fedctl.config.load.settings import Settings
from fedctl.config.models import oidc
from fedctl.config.models.audit import PolicyFile

_LARGEST_KIB = 128
"""They are stored in a Secret, which holds 1 MiB, beside the other settings and perhaps the CRDs."""


def _authority(path: str) -> str:
    from fedctl.base.documents import read_text

    try:
        return oidc.certificates(read_text(path))
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def _policy(path: str) -> Settings:
    from fedctl.config.load.blanks import mark_blanks, settle_blanks
    from fedctl.config.load.file import read_document

    document = read_document(path)
    mark_blanks(document)
    stray = settle_blanks(document, PolicyFile)
    try:
        policy = PolicyFile.model_validate(document.data)
    except ValidationError as error:
        raise InputError.of([*document.problems(error, PolicyFile), *stray]) from None
    if stray:
        raise InputError.of(stray)
    # With every key given, nothing of a stored policy outlasts the merge.
    whole = {"omitStages": [], "omitManagedFields": False} | policy.explicit()
    return explicit.without(whole, ("apiVersion", "kind", "metadata"))


_CONTENTS: dict[str, tuple[str, Callable[[str], object]]] = {
    "oidc.caFile": ("oidc.certificateAuthority", _authority),
    "audit.policyFile": ("audit.policy", _policy),
}


def _within_limit(content: object, file: str) -> object:
    if len(json.dumps(content)) > _LARGEST_KIB * 1024:
        raise InputError(f"{file} holds more than the limit of {_LARGEST_KIB} KiB")
    return content


def with_contents(settings: Settings) -> tuple[Settings, list[str]]:
    """The settings with each file's contents in place of its name, and what is wrong with the files."""
    problems = []
    for path, (place, read) in _CONTENTS.items():
        if isinstance(file := explicit.get(settings, path), str):
            settings = explicit.without(settings, [path])
            try:
                if file:
                    explicit.put(settings, place, _within_limit(read(file), file))
            except InputError as error:
                problems.append(f"{flag_for(path)}: {error}")
    return settings, problems


def stored_as(path: str) -> str:
    return _CONTENTS[path][0] if path in _CONTENTS else path
