"""Undoing what would keep the old workloads from working on data that ours have used."""

import json

from fedctl.base.objects import Ref
from fedctl.base.progress import Reporter
from fedctl.config.components import WEBHOOK
from fedctl.kube.errors import ApiError, UnreachableError
from fedctl.kube.gate import Gate
from fedctl.lifecycle.move import write_stop
from fedctl.manifests import member_filter
from fedctl.manifests.control_plane import AGENT_DEFAULTS
from fedctl.plane.access import admin
from fedctl.plane.apply.run import Run

_POINTING = (
    *(
        Ref("admissionregistration.k8s.io/v1", f"{verb}WebhookConfiguration")
        for verb in ("Mutating", "Validating")
    ),
    Ref("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
    Ref("v1", "Service"),
)


def _point_back(gate: Gate, run: Run) -> None:
    """Helm and the operator name their Services after the release, so ours may have had other names."""
    install = run.install
    prefix = install.state.api_service.removesuffix("-apiserver")
    served = [entry for entry in install.config.running if entry.apis or entry is WEBHOOK]
    names = {entry.name: f"{prefix}-{entry.name.removeprefix('karmada-')}" for entry in served}
    hosts = {
        f"{ours}.{install.namespace}.svc": f"{old}.{install.namespace}.svc" for ours, old in names.items()
    }
    for live in (obj for kind in _POINTING for obj in gate.cluster.list(kind)) if prefix != "karmada" else ():
        text = original = json.dumps(live)
        for ours, theirs in hosts.items():
            text = text.replace(f'"https://{ours}', f'"https://{theirs}').replace(f'"{ours}', f'"{theirs}')
        if text != original:
            gate.replace(live, json.loads(text))


def undo(run: Run) -> None:
    """The old aggregated API server has no filter to answer our webhook, so that would refuse every new member."""
    webhook = Ref.of(member_filter.webhook(run.install))
    try:
        with admin.connect(run.host.cluster, run.install, Reporter(), as_mover=True) as cluster:
            gate = run.host.to(cluster)
            for obj in reversed(write_stop.policy(run.install)):
                gate.delete(Ref.of(obj))
            if gate.delete(webhook):
                gate.delete(AGENT_DEFAULTS)
            _point_back(gate, run)
    except (ApiError, UnreachableError) as error:
        if run.install.state.refuses_writes:
            raise
        run.reporter.warn(
            f"if the control plane has the {webhook}, delete it; fedctl could not: {error.cause}"
        )
