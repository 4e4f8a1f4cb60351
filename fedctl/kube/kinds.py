"""The kinds that a cluster serves, under every name that kubectl takes for them."""

from collections.abc import Iterator
from typing import NamedTuple

from fedctl.base.errors import InputError, nearest
from fedctl.base.objects import Obj, Ref, dig
from fedctl.base.parallel import map_at_once
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError
from fedctl.kube.paths import collection_path, segment

_ALL_AT_ONCE = (
    "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,"
    "application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json"
)


class UnknownKindError(InputError):
    """The cluster serves no kind of that name."""


class Kind(NamedTuple):
    api_version: str
    kind: str
    plural: str
    is_namespaced: bool
    short_names: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    def ref(self, namespace: str = "", name: str = "") -> Ref:
        return Ref(self.api_version, self.kind, name, namespace if self.is_namespaced else "")

    def path(self, namespace: str = "", name: str = "") -> str:
        collection = collection_path(self.api_version, self.plural, self.ref(namespace).namespace)
        return f"{collection}/{segment(name)}" if name else collection

    def is_in(self, qualifier: str) -> bool:
        """As in deployments.apps and deployments.v1.apps."""
        return qualifier in ("", self.group, f"{self.api_version.rpartition('/')[2]}.{self.group}")


def _kind(api_version: str, kind: str, plural: str, is_namespaced: bool, entry: Obj) -> Kind:
    names = (tuple(entry.get(key) or ()) for key in ("shortNames", "categories"))
    return Kind(api_version, kind, plural, is_namespaced, *names)


def _of_groups(groups: list[Obj]) -> Iterator[Kind]:
    for group in groups:
        for version in group.get("versions") or []:
            api_version = f"{dig(group, 'metadata', 'name', default='')}/{version['version']}".lstrip("/")
            for entry in version.get("resources") or []:
                if kind := dig(entry, "responseKind", "kind"):
                    yield _kind(api_version, kind, entry["resource"], entry["scope"] == "Namespaced", entry)


def _of_version(cluster: Cluster, root: str, api_version: str) -> list[Kind]:
    try:
        served = cluster.request("GET", f"{root}/{api_version}", retry_for=0).json()
    except ApiError:
        return []  # An aggregated API that is down must not hide the others.
    resources = [entry for entry in served.get("resources") or [] if "/" not in entry["name"]]
    return [
        _kind(api_version, entry["kind"], entry["name"], entry["namespaced"], entry) for entry in resources
    ]


def _under(cluster: Cluster, root: str) -> list[Kind]:
    answer = cluster.request("GET", root, accept=_ALL_AT_ONCE, action="list the kinds that it serves").json()
    if "items" in answer:
        return list(_of_groups(answer["items"] or []))
    # Before Kubernetes 1.27, each version of each group is asked in turn.
    versions = answer.get("versions") or [
        version["groupVersion"] for group in answer.get("groups") or [] for version in group["versions"]
    ]
    lists = map_at_once(lambda api_version: _of_version(cluster, root, api_version), versions)
    return [kind for kinds in lists for kind in kinds]


class Kinds(NamedTuple):
    served: list[Kind]
    """In the server's order of preference."""

    @classmethod
    def of(cls, cluster: Cluster) -> "Kinds":
        lists = map_at_once(lambda root: _under(cluster, root), ("/api", "/apis"))
        return cls([kind for kinds in lists for kind in kinds])

    @classmethod
    def learnt_by(cls, cluster: Cluster) -> "Kinds":
        """From then on, the cluster's client takes objects of any kind that it serves."""
        kinds = cls.of(cluster)
        cluster.plurals = {kind[:2]: kind.plural for kind in kinds.served}
        return kinds

    def exactly(self, api_version: str, kind: str) -> Kind | None:
        return next((entry for entry in self.served if entry[:2] == (api_version, kind)), None)

    def in_any_version(self, ref: Ref) -> Kind | None:
        return next(
            (entry for entry in self.served if (entry.group, entry.kind) == (ref.group, ref.kind)), None
        )

    def preferred(self, kind: Kind) -> Kind:
        return next(entry for entry in self.served if (entry.group, entry.kind) == (kind.group, kind.kind))

    def named(self, word: str) -> Kind:
        name, _, qualifier = word.lower().partition(".")
        kinds = [kind for kind in self.served if kind.is_in(qualifier)]
        found = [kind for kind in kinds if name in (kind.plural, kind.kind.lower())]
        if found := found or [kind for kind in kinds if name in kind.short_names]:
            return found[0]
        guess = nearest(name, (kind.plural for kind in self.served))
        raise UnknownKindError(f"there is no kind {word!r}" + (f"; did you mean {guess!r}?" if guess else ""))

    def named_or_in_category(self, word: str) -> list[Kind]:
        """`all` is a category."""
        within = [self.preferred(kind) for kind in self.served if word.lower() in kind.categories]
        return list(dict.fromkeys(within)) or [self.named(word)]
