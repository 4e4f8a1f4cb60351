"""A snapshot without what differs by chance between two good runs, and the differences that remain.

A random value is not just blanked: it is replaced by what it stands for. A key becomes the name under which
it is stored, and a UID the object that has it. So a stale certificate or a dangling owner still shows.
"""

import base64
import contextlib
import hashlib
import json
import re
from collections import defaultdict

from cryptography import x509
from cryptography.exceptions import InvalidSignature

from fedctl.base.changes import differences as differing_fields
from fedctl.cert.pem import certificate_text, pin

_PEM = re.compile(r"-----BEGIN ([A-Z ]+)-----[^-]+-----END \1-----\n?")
_ENCODED_PEM = re.compile(r"LS0tLS1CRUdJTi[\w+/=]+")
_JWT = re.compile(r"eyJ[\w-]+\.(eyJ[\w-]+)\.[\w-]+")
_DETACHED_SIGNATURE = re.compile(r"eyJ[\w-]+\.\.[\w-]+")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_TIME = re.compile(r"\d{4}-?\d\d-?\d\dT\d\d:?\d\d:?\d\d(?:\.\d+)?Z")
_TRUST_ANCHOR = re.compile(
    r"-----BEGIN TRUSTED CERTIFICATE-----(.+?)-----END TRUSTED CERTIFICATE-----\n", re.S
)
_KEY_HASH = re.compile(r"(system:karmada:agent:[-a-z0-9]+):[0-9a-f]{32}")
_STORAGE_KEY = re.compile(r'"name": "(key-[\w-]+)", "secret": "([^"]+)"')
_BOOKKEEPING = ("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "generateName")
# Digests of keys, and a count of rollouts.
_OPAQUE = ("fedctl.io/applied", "fedctl.io/secrets", "deployment.kubernetes.io/revision")


def _decoded(secret):
    return {name: base64.b64decode(value) for name, value in (secret.get("data") or {}).items()}


def _digest(content):
    return hashlib.sha256(content).hexdigest()[:16]


def _is_history(obj):
    """A ReplicaSet that was rolled away from, or the Lease by which an API server's Pod once named itself."""
    labels = obj["metadata"].get("labels", {})
    is_old_set = obj["kind"] == "ReplicaSet" and not obj["spec"]["replicas"]
    return is_old_set or (obj["kind"] == "Lease" and "apiserver.kubernetes.io/identity" in labels)


def _is_key_store(obj):
    return (obj["kind"], obj["metadata"]["name"]) == ("Secret", "fedctl-pki")


def _name(obj):
    metadata = obj["metadata"]
    if obj["kind"] in ("Pod", "ReplicaSet") and "app" in metadata.get("labels", {}):
        return f"of {metadata['labels']['app']}"
    if obj["kind"] == "CertificateSigningRequest":
        return (
            f"for {x509.load_pem_x509_csr(base64.b64decode(obj['spec']['request'])).subject.rfc4514_string()}"
        )
    return metadata["name"]


def _place(server, obj):
    namespace = obj["metadata"].get("namespace")
    return f"{server}: {obj['kind']} {f'{namespace}/' if namespace else ''}{_name(obj)}"


def _content(obj):
    """What was stored, and of a status only what says that the thing works."""
    metadata = {key: value for key, value in obj["metadata"].items() if key not in _BOOKKEEPING}
    metadata["annotations"] = metadata.get("annotations", {}) | dict.fromkeys(_OPAQUE)
    content = {key: value for key, value in obj.items() if key != "status"} | {"metadata": metadata}
    conditions = (obj.get("status") or {}).get("conditions") or []
    ready = any((entry["type"], entry["status"]) == ("Ready", "True") for entry in conditions)
    match obj["kind"]:
        case "Pod":
            commands = [[each["image"], *each.get("command", [])] for each in obj["spec"]["containers"]]
            return {"commands": commands, "ready": ready, "ending": "deletionTimestamp" in metadata}
        case "ReplicaSet":
            return {"replicas": obj["spec"]["replicas"]}
        case "CertificateSigningRequest":
            return {"signed": "certificate" in obj["status"]}
        case "Lease":
            return {"labels": metadata.get("labels")}
        case "Namespace" if "fedctl.io/install" in metadata["labels"]:
            # It names the run that made the namespace, which may have died before it stored that ID.
            metadata["labels"] = metadata["labels"] | {"fedctl.io/install": None}
        case "Cluster":
            return content | {"ready": ready}
        case "CustomResourceDefinition":
            versions = _digest(json.dumps(obj["spec"]["versions"], sort_keys=True).encode())
            return content | {"spec": obj["spec"] | {"versions": versions}}
        case "ResourceBinding":
            return content | {
                "spec": obj["spec"] | {"resource": obj["spec"]["resource"] | {"resourceVersion": None}}
            }
        case "PersistentVolumeClaim":
            return content | {"spec": obj["spec"] | {"volumeName": None}}
        case "Service":
            return content | {"spec": obj["spec"] | {"clusterIP": None, "clusterIPs": None}}
        case "Secret":
            return content | {"data": {name: _readable(name, value) for name, value in _decoded(obj).items()}}
        case "Deployment":
            content = json.loads(json.dumps(content))
            notes = content["spec"]["template"]["metadata"].setdefault("annotations", {})
            notes |= dict.fromkeys(_OPAQUE)
    return content


def _as_certificate(found):
    """The trust settings follow the certificate, whose length is in its third and fourth byte."""
    data = base64.b64decode(found[1])
    return certificate_text(x509.load_der_x509_certificate(data[: 4 + int.from_bytes(data[2:4])]))


def _readable(name, value):
    if name == "credential":
        return "<digest>"
    if name == "state.json":
        # Each rotation adds to the list.
        return (state := json.loads(value)) | {"retiredAuthorities": bool(state.get("retiredAuthorities"))}
    try:
        return json.loads(value) if name.endswith(".json") else value.decode()
    except ValueError:
        return _digest(value)


class _Meanings:
    """What each random value of one snapshot stands for."""

    def __init__(self, snapshot):
        self.keys, self._uids = {}, {}
        self._words = {
            file.sha256: f"<digest of {path.rpartition('/')[2]}>" for path, file in snapshot.files.items()
        }
        for server, objects in snapshot.objects.items():
            for obj in objects:
                self._uids[obj["metadata"].get("uid")] = _place(server, obj)
                self._learn(obj)
        self._stored_as = {text.strip(): name for name, text in sorted(self.keys.items())}

    def _learn(self, obj):
        if _is_key_store(obj):
            # After a move both hosts have keys. The target's come last, and are the ones in use.
            self.keys = {name: value.decode() for name, value in _decoded(obj).items() if name != "format"}
            self._words[obj["metadata"]["labels"]["fedctl.io/install"]] = "<install ID>"
            self._words[pin(x509.load_pem_x509_certificate(self.keys["ca.crt"].encode()))] = "<the CA's pin>"
            if group := self.keys.get("admin.group"):
                self._words[group] = "<the administrators' group>"
            for number, (name, secret) in enumerate(
                _STORAGE_KEY.findall(self.keys.get("encryption.json", ""))
            ):
                self._words |= {name: f"<storage key {number}>", secret: f"<secret of storage key {number}>"}
        elif (obj["kind"], obj["metadata"]["name"]) == ("Secret", "fedctl-state"):
            if move := json.loads(_decoded(obj)["state.json"]).get("move"):
                self._words[move["mark"]] = "<the move's mark>"
        elif obj.get("type") == "bootstrap.kubernetes.io/token":
            self._words |= {
                _decoded(obj)[part].decode(): f"<{part}>" for part in ("token-secret", "token-id")
            }

    def plain(self, value):
        if isinstance(value, dict):
            return {self.plain(key): self.plain(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [self.plain(inner) for inner in value]
        return self._plain_text(value) if isinstance(value, str) else value

    def _plain_text(self, text):
        if len(text) >= 20:
            text = _ENCODED_PEM.sub(lambda found: base64.b64decode(found[0]).decode(), text)
            text = _PEM.sub(self._plain_pem, _TRUST_ANCHOR.sub(_as_certificate, text))
            text = _JWT.sub(lambda found: base64.urlsafe_b64decode(found[1] + "==").decode(), text)
            text = _DETACHED_SIGNATURE.sub("<signature>", text)
            text = _KEY_HASH.sub(r"\1:<hash of its key>", text)
            text = _TIME.sub("<time>", text)
            text = _UUID.sub(lambda found: f"<UID of {self._uids.get(found[0], 'no object')}>", text)
        for word, meaning in self._words.items():
            text = text.replace(word, meaning)
        return text

    def _plain_pem(self, found):
        name = self._stored_as.get(found[0].strip())
        return f"<stored {name}>" if name else f"<{self.describe(found[0])}>"

    def describe(self, pem):
        if not pem.startswith("-----BEGIN CERTIFICATE-----"):
            return "a key"
        certificate = x509.load_pem_x509_certificate(pem.encode())
        signer = next((name for name in self.keys if self._has_signed(name, certificate)), "no stored CA")
        names = [
            str(name.value)
            for extension in certificate.extensions
            if isinstance(extension.value, x509.SubjectAlternativeName)
            for name in extension.value
        ]
        return f"a certificate of {certificate.subject.rfc4514_string()} {sorted(names)}, signed by {signer}"

    def _has_signed(self, name, certificate):
        if name.endswith("ca.crt"):
            with contextlib.suppress(ValueError, InvalidSignature):
                certificate.verify_directly_issued_by(
                    x509.load_pem_x509_certificate(self.keys[name].encode())
                )
                return True
        return False


def identities(snapshot):
    """Every UID and stored key, by which a later snapshot shows what was kept and what was made anew."""
    uids = {obj["metadata"].get("uid") for objects in snapshot.objects.values() for obj in objects}
    return uids | set(_Meanings(snapshot).keys.values())


def outcome_of(snapshot, earlier):
    """By place, a list of what is there. `earlier` are the identities from before the command."""
    meanings, found = _Meanings(snapshot), defaultdict(list)
    for server, objects in snapshot.objects.items():
        for obj in objects:
            if not _is_history(obj):
                kept = obj["metadata"].get("uid") in earlier
                found[meanings.plain(_place(server, obj))].append(
                    meanings.plain(_content(obj)) | {"kept": kept}
                )
    for name, pem in meanings.keys.items():
        found[f"key: {name}"].append({"is": meanings.plain(meanings.describe(pem)), "kept": pem in earlier})
    for path, file in snapshot.files.items():
        # No two backups are the same.
        content = None if path.endswith(".tar.gz") else meanings.plain(_readable(path, file.content))
        found[f"file: {meanings.plain(path)}"].append({"mode": file.mode, "content": content})
    for name in snapshot.etcd_folder:
        found[f"etcd's directory: {name}"].append({})
    for fact in snapshot.inside_etcd:
        found[f"in etcd: {meanings.plain(fact)}"].append({})
    return {place: sorted(entries, key=repr) for place, entries in found.items()}


def differences(expected, found):
    lines = []
    for place in sorted(expected.keys() | found.keys()):
        wanted, present = expected.get(place, []), found.get(place, [])
        if len(present) != len(wanted):
            fate = "lost" if len(present) < len(wanted) else "orphaned"
            lines.append(f"{fate}: {place} ({len(present)} in place of {len(wanted)})")
        elif fields := [
            field for pair in zip(wanted, present, strict=True) for field in differing_fields(*pair)
        ]:
            lines.append(
                f"replaced: {place}" if fields == ["kept"] else f"changed: {place} ({', '.join(fields)})"
            )
    return lines
