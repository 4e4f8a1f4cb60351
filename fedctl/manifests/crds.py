"""The CustomResourceDefinitions that ship with fedctl, and what an installation adds to any set of them."""

import copy
from pathlib import Path

from fedctl.base.documents import parse_own_yaml, read_text
from fedctl.base.errors import FedctlError
from fedctl.base.objects import Obj, encode, name_of
from fedctl.manifests import crd_format

_CONVERTED = ("resourcebindings.work.karmada.io", "clusterresourcebindings.work.karmada.io")


def bundled_directory() -> Path:
    package = Path(__file__).parent
    in_wheel = package / "bundled_crds"
    return in_wheel if in_wheel.is_dir() else package.parent.parent / "crds"


def bundled(series: tuple[int, int] = crd_format.DEFAULT_SERIES) -> list[Obj]:
    """The CRDs of one minor version of Karmada, sorted by name. The caller may change them."""
    directory = bundled_directory()
    documents = (
        (str(path), document)
        for path in sorted(directory.glob("[!.]*.yaml"))
        for document in parse_own_yaml(read_text(path))
    )
    if not (crds := crd_format.expand(documents, series)):
        raise FedctlError(f"fedctl's own CRDs are missing from {directory}", next_step="install fedctl again")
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
