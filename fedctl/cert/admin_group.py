"""The group through which the administrator's kubeconfig has its permissions."""

import secrets

from fedctl.cert.pki import Pki
from fedctl.cert.table import ADMIN_GROUP, REVOCABLE_ADMIN
from fedctl.config.components import pair
from fedctl.config.models.config import Config


def replaced(pki: Pki, group: str) -> Pki:
    """With that group, or with none. Its certificate is still to be issued."""
    if pki.get(ADMIN_GROUP, "") == group:
        return pki
    rest = {file: text for file, text in pki.items() if file not in (ADMIN_GROUP, *pair(REVOCABLE_ADMIN))}
    return Pki(rest | ({ADMIN_GROUP: group} if group else {}))


def new_group() -> str:
    return f"system:fedctl:admins:{secrets.token_hex(8)}"


def fitted(pki: Pki, config: Config, *, is_new: bool) -> Pki:
    if not (is_new or "revocable_admin" in config.model_fields_set):
        return pki
    return replaced(pki, (pki.get(ADMIN_GROUP) or new_group()) if config.revocable_admin else "")
