"""When each of a control plane's certificates expires."""

import contextlib
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from fedctl.base.advice import advised
from fedctl.base.durations import format_duration
from fedctl.base.objects import Obj
from fedctl.cert.pki import Pki
from fedctl.cert.table import AUTHORITIES, ESTIMATOR_AUTHORITY, OTHER, handed_out, leaves_of
from fedctl.config.models.config import Config

SOON = timedelta(days=30)


class Lifetime(NamedTuple):
    name: str
    expires: datetime
    signer: str
    """Empty for a CA, or a certificate that the user supplied: fedctl does not renew those."""

    @property
    def left(self) -> timedelta:
        return self.expires - datetime.now(UTC)

    @property
    def has_expired(self) -> bool:
        return self.left <= timedelta()

    @property
    def left_text(self) -> str:
        return f"expired {format_duration(self.left)} ago" if self.has_expired else format_duration(self.left)

    @property
    def remedy(self) -> str:
        if self.signer:
            return advised("certs renew")
        if self.name.removeprefix(OTHER) in (*AUTHORITIES, ESTIMATOR_AUTHORITY):
            return advised("certs rotate-ca")
        return f"you supplied {self.name}, so pass a new file for it to `{advised('init')}`"

    def as_json(self) -> Obj:
        return {
            "name": self.name,
            "signer": self.signer or None,
            "expires": f"{self.expires:%Y-%m-%dT%H:%M:%SZ}",
            "daysLeft": self.left.days,
            "expired": self.has_expired,
        }


def lifetimes(pki: Pki, config: Config) -> list[Lifetime]:
    """The soonest first."""
    signers = {leaf.name: leaf.signer for leaf in (*leaves_of(config), handed_out(pki))}
    found = []
    for name in (file.removesuffix(".crt") for file in pki if file.endswith(".crt")):
        with contextlib.suppress(ValueError):
            found.append(Lifetime(name, pki.expiry(name), signers.get(name, "")))
    return sorted(found, key=lambda entry: (entry.expires, entry.name))
