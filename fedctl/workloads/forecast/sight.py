"""What members really have: the objects that are to change, what they own, and what stands around them."""

import functools
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from fedctl.base import progress
from fedctl.base.errors import CancelledError, FedctlError
from fedctl.base.objects import Obj, Ref, dig, labels_of, uid_of
from fedctl.base.parallel import map_at_once
from fedctl.base.text import counted
from fedctl.kube.auth.target import Target
from fedctl.kube.client import Cluster
from fedctl.kube.discovery import contents_of
from fedctl.member.cluster import inspection
from fedctl.member.cluster.proxy import failure_text
from fedctl.workloads import pods
from fedctl.workloads.bindings import is_custom
from fedctl.workloads.inventory import ANY, JOBS, PODS, Inventory

CLAIMS, SERVICES = Ref("v1", "PersistentVolumeClaim", "", ANY), Ref("v1", "Service", "", ANY)
CRON_JOBS = Ref("batch/v1", "CronJob", "", ANY)
BUDGETS = Ref("policy/v1", "PodDisruptionBudget", "", ANY)
VOLUMES = Ref("v1", "PersistentVolume")
_NEEDED = (
    *(Ref("v1", kind, "", ANY) for kind in ("Secret", "ConfigMap", "ServiceAccount")),
    Ref("v1", "Namespace"),
)
_AT_A_TIME = 16


class Sight:
    """One member, as it was at one moment."""

    def __init__(self, view: Cluster, refs: Collection[Ref], emptied: Collection[Ref] = ()) -> None:
        """`emptied` are the namespaces and CRDs that are to be deleted."""
        self.contents = contents_of(view, emptied)
        inside = [Ref.of(obj) for found in self.contents.values() for obj in found]
        # What has no namespace can own things in any.
        is_everywhere = any(is_custom(ref) and not ref.namespace for ref in (*refs, *inside))
        namespaces = {ref.namespace for ref in (*refs, *inside)} - {""}
        self.objects = Inventory(view, None if is_everywhere else namespaces)
        self.objects.read([*refs, PODS, CLAIMS, SERVICES, JOBS, CRON_JOBS, BUDGETS], _NEEDED)
        if is_everywhere:
            self.objects.read([VOLUMES])
        self._owned = {kind: self.objects.all(kind) for kind in (PODS, CLAIMS, JOBS, VOLUMES)}
        self.objects.read_owners(obj for found in self._owned.values() for obj in found)
        self._by_owner = {kind: self.objects.by_owner(kind) for kind in self._owned}
        self.refs, self.emptied = set(refs), set(emptied)

    def owned_by(self, obj: Obj, kind: Ref) -> list[Obj]:
        """Including the object itself, if it is of that kind."""
        return self._by_owner[kind].get(uid_of(obj), [])

    def budgets_in(self, namespace: str) -> list[Obj]:
        return [budget for budget in self.objects.all(BUDGETS) if Ref.of(budget).namespace == namespace]

    @functools.cached_property
    def _endpoints(self) -> tuple[dict[str, list[Obj]], dict[str, list[Obj]]]:
        """The lasting Pods by each Service's UID, and the Services by each Pod's."""
        labelled, behind, before = defaultdict(list), defaultdict(list), defaultdict(list)
        for pod in (pod for pod in self.objects.all(PODS) if not pods.runs_once(pod)):
            for label in labels_of(pod).items():
                labelled[Ref.of(pod).namespace, label].append(pod)
        for service in self.objects.all(SERVICES):
            selector = dig(service, "spec", "selector", default={}).items()
            for pod in min(
                (labelled[Ref.of(service).namespace, label] for label in selector), key=len, default=[]
            ):
                if selector <= labels_of(pod).items():
                    behind[uid_of(service)].append(pod)
                    before[uid_of(pod)].append(service)
        return behind, before

    def pods_behind(self, service: Obj) -> list[Obj]:
        return self._endpoints[0].get(uid_of(service), [])

    def services_before(self, some_pods: Iterable[Obj]) -> list[Obj]:
        found = (service for pod in some_pods for service in self._endpoints[1].get(uid_of(pod), []))
        return list({uid_of(service): service for service in found}.values())

    @functools.cached_property
    def users(self) -> dict[Ref, list[Obj]]:
        """By what they need: the Pods that run, and the CronJobs that will start some."""
        found = defaultdict(list)
        running = (pod for pod in self.objects.all(PODS) if not pods.has_ended(pod))
        for user in (*running, *self.objects.all(CRON_JOBS)):
            for need in pods.needs_of(user):
                found[need].append(user)
        return found

    def top_of(self, obj: Obj) -> Ref:
        *_, top = self.objects.lineage(obj)
        return Ref.of(top)


class Lookout:
    """It reads a member again only for objects that it has not looked for."""

    def __init__(self, plane: Cluster, members: Mapping[str, Obj], ways_in: Mapping[str, Target]) -> None:
        """`ways_in` are the kubeconfigs that the user has for members."""
        self._plane, self._members, self._ways_in = plane, members, ways_in
        self.sights: dict[str, Sight] = {}
        self.unseen: dict[str, str] = {}
        """With the reason."""

    def _look_at(self, name: str, refs: set[Ref], emptied: set[Ref]) -> None:
        if (cluster := self._members.get(name)) is None:
            self.unseen[name] = "it is not a member yet"
            return
        if earlier := self.sights.pop(name, None):
            refs, emptied = refs | earlier.refs, emptied | earlier.emptied
        try:
            with inspection.view_of(self._plane, cluster, self._ways_in.get(name)) as view:
                if view is None:
                    self.unseen[name] = inspection.why_unseen(cluster)
                else:
                    self.sights[name] = Sight(view, refs, emptied)
        except CancelledError:
            raise
        except FedctlError as error:
            self.unseen[name] = failure_text(error)

    def look(self, wanted: Iterable[tuple[str, Ref]], emptied: Iterable[tuple[str, Ref]] = ()) -> None:
        """Each is a member and an object."""
        refs, containers = defaultdict[str, set[Ref]](set), defaultdict[str, set[Ref]](set)
        for found, pairs in ((refs, wanted), (containers, emptied)):
            for name, ref in pairs:
                found[name].add(ref)

        def is_known(name: str) -> bool:
            sight = self.sights.get(name)
            return name in self.unseen or bool(
                sight and refs[name] <= sight.refs and containers[name] <= sight.emptied
            )

        if names := [name for name in refs if not is_known(name)]:
            progress.tell(f"looking at what runs on {counted(len(names), 'member')}")
            map_at_once(lambda name: self._look_at(name, refs[name], containers[name]), names, _AT_A_TIME)
