"""The CustomResourceDefinitions that ship with fedctl, and what an installation adds to any set of them."""

import copy
from pathlib import Path

from fedctl.base.documents import parse_yaml, read_text
from fedctl.base.errors import FedctlError
from fedctl.base.objects import Obj, encode, name_of
from fedctl.manifests import crd_format

_CONVERTED = ("resourcebindings.work.karmada.io", "clusterresourcebindings.work.karmada.io")


def bundled_folder() -> Path:
    package = Path(__file__).parent
    in_wheel = package / "bundled_crds"
    return in_wheel if in_wheel.is_dir() else package.parent.parent / "crds"


def bundled() -> list[Obj]:
    """The CRDs of the default release, sorted by name. The caller may change them."""
    folder = bundled_folder()
    crds = crd_format.expand(
        (str(path), document)
        for path in sorted(folder.glob("[!.]*.yaml"))
        for document in parse_yaml(read_text(path), str(path))
    )
    if not crds:
        raise FedctlError(f"fedctl's own CRDs are missing from {folder}", next_step="install fedctl again")
    return sorted(crds, key=name_of)


def with_conversion(crds: list[Obj], url: str, ca_bundle_pem: str) -> list[Obj]:
    """Copies in which the bindings, which have two versions, are converted by the webhook at `url`."""
    copies = copy.deepcopy(crds)
    for crd in copies:
        if name_of(crd) in _CONVERTED:
            crd["spec"]["conversion"] = {
                "strategy": "Webhook",
                "webhook": {
                    "clientConfig": {"url": url, "caBundle": encode(ca_bundle_pem)},
                    "conversionReviewVersions": ["v1"],
                },
            }
    return copies
