"""The file that `fedctl invite` writes and `fedctl register --invitation` reads."""

import base64
import contextlib
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, AwareDatetime, Field, ValidationError

from fedctl.base.documents import dump_yaml
from fedctl.base.errors import InputError
from fedctl.cert import pem
from fedctl.config.load.file import read_document
from fedctl.config.models import values
from fedctl.config.models.member import MemberName
from fedctl.config.models.section import Namespace, Section, Text
from fedctl.config.models.urls import server_url

API_VERSION, KIND = "fedctl.io/v1alpha1", "Invitation"


def _decoded(text: str) -> str:
    return base64.b64decode(text).decode()


def _certificates(text: str) -> str:
    pem.load_certificates(_decoded(text))
    return text


def _key(text: str) -> str:
    pem.load_key(_decoded(text))
    return text


class InvitationFile(Section):
    api_version: Literal["fedctl.io/v1alpha1"]
    kind: Literal["Invitation"]
    member: MemberName
    cluster_namespace: Namespace
    server: Annotated[str, AfterValidator(server_url)]
    expires: AwareDatetime
    agent_defaults: dict[str, Text] = Field(default_factory=dict)
    request: Annotated[str, AfterValidator(values.object_name)]
    """The signing request that the token may approve."""
    certificate_authority_data: Annotated[str, AfterValidator(_certificates)]
    token: str = Field(pattern=r"^[A-Za-z0-9_.-]+$", repr=False)
    key_data: Annotated[str, AfterValidator(_key)] = Field(repr=False)
    """That of the request. It comes last, so that a file which was cut short is noticed."""

    @property
    def authority(self) -> str:
        return _decoded(self.certificate_authority_data)

    @property
    def key(self) -> str:
        return _decoded(self.key_data)

    @property
    def has_expired(self) -> bool:
        return self.expires <= datetime.now(UTC)

    @property
    def text(self) -> str:
        header = (
            f"# Until it is used or expires, whoever has this file can become the member {self.member}.\n"
        )
        return header + dump_yaml(self.explicit())


def read(path: str | Path) -> InvitationFile:
    document = read_document(str(path))
    if document.data.get("kind") != KIND:
        raise InputError(
            f"{document.source} is not an invitation", next_step="name the file that you were sent"
        )
    if document.data.get("apiVersion", API_VERSION) != API_VERSION:
        raise InputError(f"a newer fedctl wrote {document.source}", next_step="install a newer fedctl")
    try:
        return InvitationFile.model_validate(document.data)
    except ValidationError as error:
        # A value that is nearly right is still a secret, so none is quoted.
        known = {field.alias for field in InvitationFile.model_fields.values()}
        keys = dict.fromkeys(str(key) for entry in error.errors() if (key := entry["loc"][0]) in known)
        problem = (
            f"wrong or missing: {', '.join(keys)}" if keys else "it has a key that invitations do not have"
        )
        raise InputError(
            f"{document.source} was cut short or changed ({problem})", next_step="copy the file again"
        ) from None


def require_free(path: Path, member: str) -> None:
    """Only an earlier invitation for the same member is replaced, since the new one ends it anyway."""
    with contextlib.suppress(InputError):
        if not path.exists() or read(path).member == member:
            return
    raise InputError(f"{path} exists, and is not an invitation for {member}", next_step="name another --file")
