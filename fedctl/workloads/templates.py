"""The part of a member's object that belongs in a template, and the part that Karmada leaves to the member."""

import copy
from collections.abc import Iterator

from fedctl.base.changes import differences
from fedctl.base.objects import Obj, Ref, dig, labels_of
from fedctl.workloads.inventory import replicas_of, with_replicas

RETAINS_REPLICAS = "resourcetemplate.karmada.io/retain-replicas"
SECTIONS = ("labels", "annotations")
_JOB_LABELS = (
    "controller-uid",
    "batch.kubernetes.io/controller-uid",
    "job-name",
    "batch.kubernetes.io/job-name",
)
_MEMBERS_NOTES = (
    *("deployment.kubernetes.io/", "deprecated.daemonset.", "kubectl.kubernetes.io/last-applied"),
    *("pv.kubernetes.io/", "volume.kubernetes.io/", "volume.beta.kubernetes.io/storage-provisioner"),
)
_MEMBERS_FIELDS = {
    "Service": ("clusterIP", "clusterIPs", "healthCheckNodePort"),
    "PersistentVolumeClaim": ("volumeName",),
    "PersistentVolume": ("claimRef",),
    "Pod": ("nodeName",),
}
"""Karmada keeps these as each member has them."""


def is_karmadas(key: str) -> bool:
    """For a label or an annotation."""
    prefix, slash, _ = key.partition("/")
    return bool(slash) and f".{prefix}".endswith(".karmada.io")


def _is_the_users(key: str) -> bool:
    return key == RETAINS_REPLICAS or not (is_karmadas(key) or key.startswith(_MEMBERS_NOTES))


def content_of(obj: Obj) -> Obj:
    return {
        key: value for key, value in obj.items() if key not in ("apiVersion", "kind", "metadata", "status")
    }


def as_a_template(live: Obj) -> Obj:
    """Without what the member or Karmada has added."""
    ref, content = Ref.of(live), copy.deepcopy(content_of(live))
    sections = {
        section: {k: v for k, v in dig(live, "metadata", section, default={}).items() if _is_the_users(k)}
        for section in SECTIONS
    }
    spec = content.get("spec") or {}
    if ref.api_version == "v1" and spec.get("clusterIP") != "None":
        for field in _MEMBERS_FIELDS.get(ref.kind, ()):
            spec.pop(field, None)
    if ref[:2] == ("batch/v1", "Job") and not spec.get("manualSelector"):
        spec.pop("selector", None)
        for labels in (dig(spec, "template", "metadata", "labels", default={}), sections["labels"]):
            for key in _JOB_LABELS:
                labels.pop(key, None)
    if ref.kind == "ServiceAccount":
        content.pop("secrets", None)
    metadata = {"name": ref.name, "namespace": ref.namespace} | sections
    named = {key: value for key, value in metadata.items() if value}
    return {"apiVersion": ref.api_version, "kind": ref.kind, "metadata": named, **content}


def retains_replicas(manifest: Obj) -> bool:
    return manifest["kind"] == "Deployment" and labels_of(manifest).get(RETAINS_REPLICAS) == "true"


def as_written(manifest: Obj, live: Obj) -> Obj:
    """What Karmada would write over `live`, without its own marks."""
    wanted = as_a_template(
        with_replicas(manifest, replicas_of(live)) if retains_replicas(manifest) else manifest
    )
    sections = {
        section: dig(live, "metadata", section, default={})
        | {k: v for k, v in dig(wanted, "metadata", section, default={}).items() if not is_karmadas(k)}
        for section in SECTIONS
    }
    written = wanted | {
        "metadata": live["metadata"] | {name: found for name, found in sections.items() if found}
    }
    kept = {field: dig(live, "spec", field) for field in _MEMBERS_FIELDS.get(live["kind"], ())}
    if Ref.of(live)[:2] == ("batch/v1", "Job"):
        template = wanted["spec"]["template"]
        labels = {"labels": labels_of(live["spec"]["template"])}
        kept = {
            "selector": live["spec"].get("selector"),
            "template": template | {"metadata": dig(template, "metadata", default={}) | labels},
        }
    if any(kept.values()):
        written["spec"] |= {field: value for field, value in kept.items() if value}
    return written | (
        {"secrets": live["secrets"]} if live["kind"] == "ServiceAccount" and "secrets" in live else {}
    )


def unlike(live: Obj, written: Obj) -> Iterator[str]:
    """The paths of the fields that differ, apart from those that every write changes."""

    def compared(obj: Obj) -> Obj:
        return {"metadata": {name: dig(obj, "metadata", name) for name in SECTIONS}, **content_of(obj)}

    return map(str, differences(compared(live), compared(written)))
