"""One object's copy on one member, and what an order does to it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from fedctl.base.changes import ChangedField, contains, differences
from fedctl.base.objects import Obj, Ref, annotation, dig, name_of
from fedctl.member.cluster import works
from fedctl.workloads import bindings, pods
from fedctl.workloads.forecast.placing import CONFLICT_RESOLUTION, bare
from fedctl.workloads.forecast.proposal import Order, Shift
from fedctl.workloads.forecast.sight import CLAIMS, VOLUMES, Sight
from fedctl.workloads.inventory import JOBS, PODS, owners_of, replicas_of, with_replicas
from fedctl.workloads.templates import retains_replicas

_NOT_COMPARED = ("apiVersion", "metadata", "status")

Action = Literal[
    "created", "changed", "deleted", "released", "blocked", "overwritten", "unknown", "unchanged"
]
"""A blocked copy is not created, since the member has an object of that name. A released one runs on, unmanaged."""


@dataclass(frozen=True)
class Copy:
    obj: Obj = field(repr=False)
    """As the member has it. If that was not seen, as Karmada sent it."""
    is_seen: bool
    ready: int
    pods: Sequence[Obj] = field(default=(), repr=False)
    claims: Sequence[Ref] = ()
    """The PVCs that it uses or owns."""
    owned_volumes: Sequence[Ref] = ()
    """The PVCs and PVs that are deleted with it."""
    runs: Sequence[str] = ()
    """The Jobs and Pods that are under way, and would not survive."""
    has_finished: bool = False

    @property
    def replicas(self) -> int | None:
        return replicas_of(self.obj)


def _named_claims(obj: Obj) -> list[Ref]:
    return [ref for ref in pods.needs_of(obj) if ref.kind == CLAIMS.kind]


def _ordinal_claims(obj: Obj) -> list[Ref]:
    """A StatefulSet's own."""
    ref, start = Ref.of(obj), dig(obj, "spec", "ordinals", "start", default=0)
    return [
        CLAIMS._replace(name=f"{name_of(claim)}-{ref.name}-{start + ordinal}", namespace=ref.namespace)
        for claim in dig(obj, "spec", "volumeClaimTemplates", default=[])
        for ordinal in range(replicas_of(obj) or 0)
    ]


def volumes_owned_by(sight: Sight, obj: Obj) -> list[Ref]:
    """Not a Pod's ephemeral volumes, which last no longer than it in any case."""
    owned = [*sight.owned_by(obj, CLAIMS), *sight.owned_by(obj, VOLUMES)]
    return [Ref.of(volume) for volume in owned if not any(o["kind"] == PODS.kind for o in owners_of(volume))]


def seen_copy(sight: Sight, live: Obj) -> Copy:
    own, jobs = sight.owned_by(live, PODS), sight.owned_by(live, JOBS)
    lasting = [pod for pod in own if not pods.runs_once(pod)]
    single = [
        pod for pod in own if pods.runs_once(pod) and not any(o["kind"] == "Job" for o in owners_of(pod))
    ]
    runs = [
        *(
            job
            for job in jobs
            if not (pods.has_finished(job.get("status") or {}) or dig(job, "spec", "suspend"))
        ),
        *(pod for pod in single if not pods.has_ended(pod)),
    ]
    has_ended = any(pods.has_finished(job.get("status") or {}) for job in jobs) or any(
        map(pods.has_ended, single)
    )
    used = [ref for obj in (live, *own) for ref in _named_claims(obj)] + _ordinal_claims(live)
    owned = volumes_owned_by(sight, live)
    is_a_volume = live["kind"] in (CLAIMS.kind, VOLUMES.kind)
    return Copy(
        live,
        True,
        sum(map(pods.is_serving, lasting)),
        own,
        [] if is_a_volume else [ref for ref in dict.fromkeys([*used, *owned]) if sight.objects.find(ref)],
        [Ref.of(live)] if is_a_volume else owned,
        [str(Ref.of(obj)) for obj in runs],
        # What owns a CronJob, or Pods that last, starts its Jobs on its own terms.
        has_ended and not (runs or lasting or live["kind"] == "CronJob"),
    )


def reported_copy(manifest: Obj, status: Obj) -> Copy:
    """From the manifest and from what Karmada reports, for a member that was not read."""
    ref, replicas = Ref.of(manifest), status.get("replicas")
    if isinstance(replicas, int) and replicas_of(manifest) is not None:
        manifest = with_replicas(manifest, replicas)
    is_one_run = ref.kind == "Job" or (ref.kind == PODS.kind and pods.runs_once(manifest))
    has_finished = is_one_run and (pods.has_finished(status) or pods.has_ended({"status": status}))
    runs = (
        [f"Job {ref.namespace}/{job['name']}" for job in status.get("active") or []]
        if ref.kind == "CronJob"
        else []
    )
    is_deleting = dig(manifest, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete"
    ready = status.get("readyReplicas", status.get("numberReady", 0))
    return Copy(
        manifest,
        False,
        ready if isinstance(ready, int) else 0,
        claims=[*_named_claims(manifest), *_ordinal_claims(manifest)],
        owned_volumes=[ref]
        if ref.kind in (CLAIMS.kind, VOLUMES.kind)
        else _ordinal_claims(manifest) * is_deleting,
        runs=[str(ref)] if is_one_run and not has_finished else runs,
        has_finished=has_finished,
    )


def _cut_to(live: object, wanted: object) -> object:
    """`live` without what the member's API server or its controllers added."""
    if contains(live, wanted):
        return wanted
    if isinstance(live, dict) and isinstance(wanted, dict):
        return {key: _cut_to(live.get(key), value) for key, value in wanted.items()}
    if isinstance(live, list) and isinstance(wanted, list) and len(live) == len(wanted):
        return list(map(_cut_to, live, wanted))
    return live


def changed_fields(present: Obj, manifest: Obj) -> list[ChangedField]:
    """Those that the manifest states and the member has otherwise; for plain data, added keys too."""
    wanted = {key: value for key, value in manifest.items() if key not in _NOT_COMPARED}
    found = {key: _cut_to(present.get(key), value) for key, value in wanted.items()}
    if manifest["kind"] in ("ConfigMap", "Secret") and "service-account" not in manifest.get("type", ""):
        found["data"], wanted["data"] = present.get("data") or {}, wanted.get("data") or {}
    return list(differences(found, wanted))


@dataclass(frozen=True)
class Step:
    member: str
    action: Action
    old: Copy | None
    """None if Karmada has no copy there."""
    manifest: Obj | None = field(default=None, repr=False)
    """What the member has afterwards, if Karmada sends it something."""
    fields: Sequence[ChangedField] = ()

    @property
    def before(self) -> int | None:
        """Its replicas, which are 0 for a kind that has none. None for no copy."""
        return (self.old.replicas or 0) if self.old else None

    @property
    def after(self) -> int | None:
        if self.action in ("deleted", "released", "blocked"):
            return None
        return (replicas_of(self.manifest) or 0) if self.manifest else self.before

    @property
    def loses(self) -> bool:
        return self.before is not None and (self.after is None or self.after < self.before)

    @property
    def stops(self) -> bool:
        """Some or all of what runs there."""
        return self.loses and self.action != "released"

    @property
    def gains(self) -> bool:
        return self.after is not None and (self.before is None or self.after > self.before)


def _sent(member: str, order: Order, old: Copy) -> Step:
    manifest = order.manifest
    if retains_replicas(manifest):
        manifest = with_replicas(manifest, old.replicas)
    fields = changed_fields(order.follows or old.obj, manifest)
    if order.follows:
        # The shares say it already, and say what really runs.
        fields = [path for path in fields if path not in ("spec.replicas", "spec.parallelism")]
    is_same = not fields and replicas_of(manifest) == old.replicas
    return Step(member, "unchanged" if is_same else "changed", old, manifest, fields)


def step_of(shift: Shift, member: str, sight: Sight | None, *, is_unseen: bool) -> Step:
    """Without a `sight`, Karmada's word counts. `is_unseen` says that one was wanted."""
    order, old = shift.orders.get(member), None
    if sight and shift.ref in sight.refs:
        live = sight.objects.find(shift.ref)
        if live and not works.is_managed(live):
            if not (order and order.action == "send"):
                return Step(member, "unchanged", None)
            if annotation(order.manifest, CONFLICT_RESOLUTION) != "overwrite":
                return Step(member, "blocked", None)
            fields = changed_fields(live, order.manifest)
            return Step(member, "overwritten", seen_copy(sight, live), order.manifest, fields)
        old = seen_copy(sight, live) if live and not works.is_ending(live) else None
    elif order and order.action == "send" and is_unseen and shift.decider == "works" and not order.follows:
        return Step(member, "unknown", None, order.manifest)
    elif member in shift.present:
        status = dig(bindings.statuses_of(shift.binding or {}), member, "status", default={})
        sent = with_replicas(bare(shift.ref), shift.present[member] or None)
        old = reported_copy((order.follows or order.manifest) if order else sent, status)
    if order is None or (old is None and order.action != "send"):
        return Step(member, "unchanged", old)
    if order.action != "send":
        return Step(member, "deleted" if order.action == "delete" else "released", old)
    return _sent(member, order, old) if old else Step(member, "created", None, order.manifest)
