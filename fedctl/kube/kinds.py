"""The kinds that a cluster serves, under every name that kubectl takes for them."""

from collections.abc import Iterator
from typing import NamedTuple

from fedctl.base.errors import InputError, nearest
from fedctl.base.objects import Obj, Ref, dig
from fedctl.base.parallel import map_at_once
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError
from fedctl.kube.paths import path_of, version_path

_ALL_AT_ONCE = (
    "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,"
    "application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json"
)
_NEW_KIND_SECONDS = 30


class UnknownKindError(InputError):
    """The cluster serves no kind of that name."""


class Kind(NamedTuple):
    api_version: str
    kind: str
    plural: str
    is_namespaced: bool
    short_names: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    is_listable: bool = True

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    def ref(self, namespace: str = "", name: str = "") -> Ref:
        return Ref(self.api_version, self.kind, name, namespace if self.is_namespaced else "")

    def path(self, namespace: str = "", name: str = "") -> str:
        return path_of(self.ref(namespace, name), self.plural)

    def is_in(self, qualifier: str) -> bool:
        """As in deployments.apps and deployments.v1.apps."""
        return qualifier in ("", self.group, f"{self.api_version.rpartition('/')[2]}.{self.group}")


def _kind(api_version: str, kind: str, plural: str, is_namespaced: bool, entry: Obj) -> Kind:
    short_names, categories = (tuple(entry.get(key) or ()) for key in ("shortNames", "categories"))
    is_listable = "list" in (entry.get("verbs") or ())
    return Kind(api_version, kind, plural, is_namespaced, short_names, categories, is_listable)


def _of_groups(groups: list[Obj]) -> Iterator[Kind]:
    for group in groups:
        for version in group.get("versions") or []:
            api_version = f"{dig(group, 'metadata', 'name', default='')}/{version['version']}".lstrip("/")
            for entry in version.get("resources") or []:
                if kind := dig(entry, "responseKind", "kind"):
                    yield _kind(api_version, kind, entry["resource"], entry["scope"] == "Namespaced", entry)


def kinds_in(cluster: Cluster, api_version: str, *, retry_for: float = 3) -> list[Kind]:
    """Raises if that API is down, where the `kubernetes` package's discovery would report no kinds."""
    action = f"list the kinds of {api_version}"
    served = cluster.request("GET", version_path(api_version), retry_for=retry_for, action=action).json()
    return [
        _kind(api_version, entry["kind"], entry["name"], bool(entry.get("namespaced")), entry)
        for entry in dig(served, "resources", default=[])
        if "/" not in entry["name"]
    ]


def versions_of(groups: list[Obj]) -> list[str]:
    """Each group's preferred version comes first, but a kind need not be served in it."""
    versions = (
        version for group in groups for version in (group.get("preferredVersion"), *group["versions"])
    )
    return list(dict.fromkeys(version["groupVersion"] for version in versions if version))


def _unless_down(cluster: Cluster, api_version: str) -> list[Kind]:
    try:
        return kinds_in(cluster, api_version, retry_for=0)
    except ApiError:
        return []  # An aggregated API that is down must not hide the others.


def _under(cluster: Cluster, root: str) -> list[Kind]:
    answer = cluster.request("GET", root, accept=_ALL_AT_ONCE, action="list the kinds that it serves").json()
    if "items" in answer:
        return list(_of_groups(answer["items"] or []))
    # Before Kubernetes 1.27, each version of each group is asked in turn.
    versions = answer.get("versions") or versions_of(answer.get("groups") or [])
    lists = map_at_once(lambda api_version: _unless_down(cluster, api_version), versions)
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


def await_kind(cluster: Cluster, ref: Ref) -> None:
    """A CRD that was made a moment ago may not be served yet."""
    from fedctl.kube.watch import poll

    if ref[:2] not in cluster.plurals:
        what = f"the {cluster.name} to serve {ref.kind}"
        poll(
            cluster, lambda: Kinds.learnt_by(cluster).exactly(*ref[:2]), timeout=_NEW_KIND_SECONDS, what=what
        )
