"""Copies of the other installer's objects, kept in a Secret until the adoption has succeeded."""

import base64
import contextlib
import gzip
import json
from datetime import UTC, datetime

from fedctl.base.errors import RefusedError
from fedctl.base.objects import Obj, Ref, dig, encode, secret, secret_text
from fedctl.base.parallel import map_at_once
from fedctl.cert import pem
from fedctl.check.rollout import is_rolled_out
from fedctl.kube.client import Cluster
from fedctl.kube.gate import Gate
from fedctl.manifests import host as manifests
from fedctl.manifests.install import Install
from fedctl.plane.apply.run import Run
from fedctl.plane.etcd.members import etcd_pods

NAME, FORMAT = "fedctl-adoption", 1
WORKLOADS = ("Deployment", "StatefulSet")
_FILE = "objects.json.gz"


def _ref(namespace: str) -> Ref:
    return Ref("v1", "Secret", NAME, namespace)


def keys_ref(install: Install) -> Ref:
    """The installer's Secret with all the keys, which is deleted last."""
    return install.state.adopting[-1]


def kept_refs(install: Install) -> list[Ref]:
    """The objects that fedctl takes as they are, and only labels."""
    adoption = install.state.adoption
    claims = manifests.claims(install) if adoption is None else adoption.claims
    return [Ref("v1", "Service", install.state.api_service, install.namespace), *claims]


def _copy(live: Obj) -> Obj:
    metadata = {
        k: v for k, v in live["metadata"].items() if k in ("name", "namespace", "labels", "annotations")
    }
    obj = {key: value for key, value in live.items() if key != "status"} | {"metadata": metadata}
    return {"object": obj, "wasReady": live["kind"] in WORKLOADS and is_rolled_out(live)}


def keep(run: Run) -> None:
    host, install, adoption = run.host.cluster, run.install, run.install.state.adoption
    holders = [ref for ref in (adoption.holders if adoption else ()) if ref.group]
    found = map_at_once(host.get, [*install.state.adopting[:-1], *kept_refs(install), *holders])
    # Only its Pods know which node has which member's directory.
    found += etcd_pods(host, install) if adoption and adoption.stage == "copying" else []
    kept = secret(NAME, install.namespace, install.labels, {"format": str(FORMAT)})
    copies = list(map(_copy, filter(None, found)))
    kept["data"][_FILE] = encode(gzip.compress(json.dumps(copies).encode(), mtime=0))
    run.host.ensure(kept)


def read(host: Cluster, namespace: str) -> list[Obj]:
    """Each has the `object`, and whether it `wasReady`. There are none if release 0.1.0 began the adoption."""
    if not (data := dig(host.get(_ref(namespace)), "data")):
        return []
    if data["format"] != encode(str(FORMAT)):
        raise RefusedError(f"{_ref(namespace)} has a newer format", next_step="install a newer fedctl")
    return list(json.loads(gzip.decompress(base64.b64decode(data[_FILE]))))


def drop(gate: Gate, namespace: str) -> None:
    gate.delete(_ref(namespace))


def has_expired(host: Cluster, install: Install) -> bool:
    """Whether the installer's certificates have. The chart has only the second of these."""
    files = secret_text(host.get(keys_ref(install)))
    for name in ("apiserver.crt", "front-proxy-client.crt"):
        with contextlib.suppress(KeyError, ValueError):
            return pem.load_certificate(files[name]).not_valid_after_utc < datetime.now(UTC)
    return False
