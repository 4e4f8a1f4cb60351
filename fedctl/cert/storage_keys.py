"""The keys with which the API server encrypts Secrets and Works in etcd.

They are stored as the file that the API server reads. Its first provider writes, and every one reads.
"""

import hashlib
import hmac
import json
import secrets

from fedctl.base.objects import Obj, encode
from fedctl.cert import pem
from fedctl.cert.pki import Pki, lost
from fedctl.config.models.config import Config
from fedctl.config.models.state import State

FILE = "encryption.json"
CLEAR_TEXT = ""
"""In place of a key's name, for the provider that does not encrypt."""
# A Work holds a whole copy of the Secret that it carries.
RESOURCES = ("secrets", "works.work.karmada.io")


def _providers(pki: Pki) -> dict[str, Obj]:
    listed = json.loads(pki[FILE])["resources"][0]["providers"] if FILE in pki else [{"identity": {}}]
    return {
        entry["secretbox"]["keys"][0]["name"] if "secretbox" in entry else CLEAR_TEXT: entry
        for entry in listed
    }


def _with(pki: Pki, providers: list[Obj]) -> Pki:
    rest = Pki({name: text for name, text in pki.items() if name != FILE})
    if not any("secretbox" in entry for entry in providers):
        return rest
    document = {
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "EncryptionConfiguration",
        "resources": [{"resources": RESOURCES, "providers": providers}],
    }
    return rest | {FILE: json.dumps(document)}


def _number(name: str) -> int:
    return int(name.split("-")[1]) if name else 0


def _new_provider(pki: Pki, secret: bytes = b"") -> Obj:
    """aesgcm must get a new key every 200,000 writes, which the status of Works can reach in a day."""
    secret = secret or secrets.token_bytes(32)
    # After a restore the numbers repeat, so the name has a part that differs too.
    name = f"key-{max(map(_number, _providers(pki))) + 1}-{hashlib.sha256(secret).hexdigest()[:6]}"
    return {"secretbox": {"keys": [{"name": name, "secret": encode(secret)}]}}


def _derived_secret(ca_key: str) -> bytes:
    """Control planes with the same CA may share one etcd, so they must arrive at the same first key."""
    return hmac.digest(pem.key_text(pem.load_key(ca_key)).encode(), b"fedctl storage key", "sha256")


def is_wanted(pki: Pki, config: Config) -> bool:
    """Without a setting, a control plane stays as it is."""
    return config.encrypt_secrets if "encrypt_secrets" in config.model_fields_set else FILE in pki


def writer(pki: Pki) -> str:
    return next(iter(_providers(pki)))


def goal(pki: Pki, config: Config) -> str:
    """The key that is to write in the end."""
    return max(_providers(pki), key=_number) if is_wanted(pki, config) else CLEAR_TEXT


def prefix_of(name: str) -> bytes:
    """How a value that this key has encrypted begins."""
    return f"k8s:enc:secretbox:v1:{name}:".encode()


def writing_with(pki: Pki, name: str) -> Pki:
    providers = _providers(pki)
    return _with(pki, [providers.pop(name), *providers.values()])


def with_only(pki: Pki, name: str) -> Pki:
    """Clear text always stays readable, as in the data of an etcd that was taken over."""
    return _with(pki, [entry for key, entry in _providers(pki).items() if key in (name, CLEAR_TEXT)])


def has_key(pki: Pki, name: str) -> bool:
    return name in _providers(pki)


def has_key_for(pki: Pki, state: State) -> bool:
    return has_key(pki, state.encrypted_with)


def is_settled(pki: Pki, config: Config, state: State) -> bool:
    name = goal(pki, config)
    return state.encrypted_with == writer(pki) == name and pki == with_only(pki, name)


def fitted(pki: Pki, config: Config, state: State, *, is_new: bool, rotate: bool) -> Pki:
    """A new key comes last, so that every API server can read with it before any writes with it."""
    if not has_key_for(pki, state):
        raise lost("the key that encrypts Secrets")
    is_default = is_new and config.encrypt_secrets and not config.has_own_encryption
    if not (is_default or is_wanted(pki, config)):
        return pki
    if FILE in pki and not (rotate and is_settled(pki, config, state)):
        return pki
    earlier = list(_providers(pki).values())
    if is_new:
        secret = _derived_secret(pki["ca.key"]) if config.certificates.ca_key_file else b""
        return _with(pki, [_new_provider(pki, secret), *earlier])
    return _with(pki, [*earlier, _new_provider(pki)])
