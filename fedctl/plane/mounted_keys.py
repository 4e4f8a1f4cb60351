"""The copies of its keys that a control plane's Pods mount. Once `fedctl-pki` is lost, they are the only ones."""

from dataclasses import replace

from fedctl.base.objects import Ref, secret_text
from fedctl.base.parallel import map_at_once
from fedctl.cert.pki import Pki
from fedctl.kube.client import Cluster
from fedctl.kube.gate import Gate
from fedctl.manifests.install import Install
from fedctl.plane.store import Store


def read(host: Cluster, install: Install) -> dict[str, str]:
    """They include the certificates, and any storage key, that were made since the last backup."""
    names = [f"{component.name}-cert" for component in install.config.running]
    found = map_at_once(lambda name: host.get(Ref("v1", "Secret", name, install.namespace)), names)
    return {name: text for secret in found for name, text in secret_text(secret).items()}


def rescue(gate: Gate, store: Store) -> None:
    """Before those copies are deleted or overwritten. `restore --keep-data` can then complete them."""
    if store.stored and store.pki is None and (files := read(gate.cluster, store.install())):
        store.save_keys(gate, replace(store.install(), pki=Pki(files)))
