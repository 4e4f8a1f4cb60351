"""Whether Argo CD or Flux manages an object, and how to make it let go without deleting anything."""

import shlex
from typing import NamedTuple

from fedctl.base.objects import Obj, dig, labels_of

_ARGO = "Argo CD", "delete its Application with `argocd app delete NAME --cascade=false`"
_BY_MARK = {
    "argocd.argoproj.io/tracking-id": _ARGO,
    "argocd.argoproj.io/instance": _ARGO,
    "kustomize.toolkit.fluxcd.io/name": (
        "Flux",
        "set `prune: false` in its Kustomization, and take it out of Git",
    ),
    "helm.toolkit.fluxcd.io/name": ("Flux", "suspend its HelmRelease, and then delete that"),
}
_ARGOS_OLDER_MARK = {"app.kubernetes.io/instance": _ARGO}


class Keeper(NamedTuple):
    tool: str
    way_to_let_go: str
    verb: str
    mark: str

    def unmarking(self, naming: str) -> str:
        """kubectl's words. The mark outlasts the tool's hold, so taking it away says that the hold has ended."""
        return f"{self.verb} {naming} {shlex.quote(self.mark)}-"


def keeper_of(obj: Obj) -> Keeper | None:
    verbs = dict.fromkeys(dig(obj, "metadata", "annotations", default={}), "annotate")
    verbs |= dict.fromkeys(labels_of(obj), "label")
    writers = [entry.get("manager", "") for entry in dig(obj, "metadata", "managedFields", default=[])]
    known = _BY_MARK | (_ARGOS_OLDER_MARK if any(name.startswith("argocd") for name in writers) else {})
    found = (Keeper(tool, way, verbs[mark], mark) for mark, (tool, way) in known.items() if mark in verbs)
    return next(found, None)
