"""What fedctl chose and did for one control plane."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, SerializerFunctionWrapHandler, model_serializer
from pydantic.alias_generators import to_camel

from fedctl.base.objects import Ref
from fedctl.config.components import API_SERVER
from fedctl.config.releases import DEFAULT_RELEASE, Release

LATEST_DEFAULTS = 4
"""docs/explanation/compatibility.md says what each version changes."""
_ADDED_LATER = (
    *("adaptations", "move", "etcd_change", "etcd_template_members", "encrypted_with"),
    *("rotation", "retired_authorities", "keeps_members_apart", "takes_plain_names", "is_first_install"),
    *("held_by_rollback", "adoption", "api_service_name", "api_port_name", "untested_series"),
)


def versions_of(release: Release) -> dict[str, object]:
    """As fields of the state."""
    return {
        "karmada_version": release.karmada,
        "kubernetes_version": release.kubernetes,
        "etcd_version": release.etcd,
    }


class _Record(BaseModel):
    # Keys that a later fedctl adds within the same format version survive a run of this one.
    model_config = ConfigDict(
        frozen=True, extra="allow", alias_generator=to_camel, populate_by_name=True, defer_build=True
    )

    def replace(self, **changes: object) -> Self:
        """A copy with these fields changed. Raises ValueError for a wrong name or value."""
        if unknown := changes.keys() - type(self).model_fields.keys():
            raise ValueError(f"{type(self).__name__} has no field {', '.join(sorted(unknown))}")
        return self.model_validate(dict(self) | changes)


class Restore(_Record):
    mark: str
    """Names the directory in which each volume keeps the data that is being replaced."""
    snapshot: str = ""
    """Its SHA-256."""
    stage: Literal["loading", "held", "reviewing", "released", "done"] = "loading"
    keeps_foreign_data: bool = False
    new_claims: tuple[str, ...] = ()
    earlier_members: tuple[str, ...] = ()
    """Those of the control plane that is being replaced."""


class Upgrade(_Record):
    """What a rollback returns to."""

    release: Release
    settings: dict[str, Any]
    backup: str
    crds: str | None = None
    """The stored CRDs from before, in base64, if the upgrade replaces them. Empty for the built-in ones."""
    ran_on_the_data: tuple[str, ...] = Field(default=(), exclude_if=lambda images: not images)
    """The new images of etcd and the API server that may have written. A rollback keeps those."""


class EtcdChange(_Record):
    """A change of etcd's members. The settings say how many there are to be."""

    most_members: int
    """The highest number of Pods and PVCs that may exist meanwhile."""
    to_wipe: tuple[str, ...] = ()
    """The members being replaced that may still have their old PVC."""


class Move(_Record):
    """Both hosts record a move: the target as `receiving`, the source as any other stage."""

    mark: str
    stage: Literal["receiving", "copying", "cut-over", "moved"]
    other_host: str
    """The address of the other host's API server."""
    other_server: str = Field(default="", exclude_if=lambda server: not server)
    """On the target: the control plane's address on the source."""
    is_copied: bool | None = Field(default=None, exclude_if=lambda answer: answer is None)
    """On the target: its volumes hold a whole copy. None if an earlier fedctl began the move."""


RotationStage = Literal["trust", "reissue", "drop"]


class Rotation(_Record):
    """A rotation of the CAs. An abort is one too, towards the CAs from before."""

    stage: RotationStage
    """The one that has begun. Each is safe to repeat."""
    targets: dict[str, str]
    """The hash of each key that is to remain, by its name."""
    began: str
    is_trusted: bool = False
    """Every component trusts the target CAs."""
    is_abort: bool = False
    delivered: dict[str, str] = {}
    """The pull members that took this stage's kubeconfig, each with the time that its Cluster notes for that."""
    reached: tuple[str, ...] = ()
    """Those that took one in any stage."""


Installer = Literal["karmadactl", "Helm", "the operator"]
AdoptionStage = Literal["in-place", "copying", "copied", "loaded", "trying", "switched", "open"]


class Adoption(_Record):
    """What an adoption needs beyond `adopting`. That of karmadactl's one etcd member on a disk needs nothing."""

    installer: Installer
    stage: AdoptionStage
    """`in-place` is for an external etcd. Users' writes are refused from `trying`, and taken again by `open`."""
    mark: str
    """Names the directory in which a volume keeps the old etcd's files."""
    holders: tuple[Ref, ...] = ()
    """The operator's object, or Helm's records."""
    leftovers: tuple[Ref, ...] = ()
    """What is deleted only at the end."""
    claims: tuple[Ref, ...] = ()
    """The old etcd's PVCs that the new one uses."""
    reuses_volumes: bool = False
    old_volumes: tuple[str, ...] = ()
    """Those that the new etcd does not use, and that stay."""
    etcd_selector: str = ""
    etcd_signer: str = ""
    copied_at: str = ""


class Adaptations(_Record):
    """Where the Pods differ from the usual ones, because of the host or of the data that was adopted."""

    assigned_ids: bool = False
    """The host gives each Pod its user and group IDs, as OpenShift does."""
    avoids_host_path: bool = False
    """etcd is on PVCs even if no setting says so."""
    system_priority: Literal["allowed", "needs-quota", "refused"] = "allowed"
    needs_requests: bool = False
    """A quota demands resource requests, which the version of the defaults may lack."""
    etcd_runs_as_root: bool = False
    """Its files on the PVC belong to root, and not every volume honours fsGroup."""


class State(_Record):
    install_id: str
    defaults: int = 1
    """The version of fedctl's defaults that it was installed with. A newer one would look like drift."""
    karmada_version: str = DEFAULT_RELEASE.karmada
    kubernetes_version: str = DEFAULT_RELEASE.kubernetes
    etcd_version: str = DEFAULT_RELEASE.etcd
    untested_series: str = ""
    """A minor version of Karmada that the user installed with its CRDs, though that fedctl did not know it."""
    domain: str = "cluster.local"
    addresses: tuple[str, ...] = ()
    """Where the host can be reached; the first is published unless the user names another."""
    load_balancer: tuple[str, ...] = ()
    """The addresses that a load balancer has had, the present ones first."""
    storage_class: str = ""
    etcd_node: str = ""
    etcd_folder: str = ""
    """The directory on that node, once it is known to hold no one else's data."""
    holds_data: bool = False
    """etcd has been written to, so from now on it must never start empty."""
    served_clusters: bool = False
    """The Cluster API has worked, so there may be members."""
    keeps_members_apart: bool = False
    """The member filter was seen to work, and the roles from before it were put in order."""
    takes_plain_names: bool = False
    """Its CA signed nothing before the member filter, so `karmadactl register` is safe."""
    is_first_install: bool = False
    """No `init` has finished yet."""
    operation: Literal["", "removing", "removed", "purging"] = ""
    restore: Restore | None = None
    upgrade: Upgrade | None = None
    move: Move | None = None
    etcd_change: EtcdChange | None = None
    rotation: Rotation | None = None
    retired_authorities: tuple[str, ...] = ()
    """The hashes of the root CAs that rotations have dropped."""
    etcd_template_members: int = 0
    """After shrinking, how many members etcd's Pod template still names. A new template would restart the last one."""
    held_by_rollback: tuple[str, ...] = ()
    """The settings with which a rollback has pinned an image. The next upgrade drops them."""
    encrypted_with: str = ""
    """The last key under which all Secrets and Works in etcd were seen to be."""
    adopting: tuple[Ref, ...] = ()
    """The other installer's objects, until ours have replaced them. The Secret with its keys is the last."""
    adoption: Adoption | None = None
    api_service_name: str = ""
    api_port_name: str = ""
    """Those that Helm or the operator gave the API server's Service, which kubeconfigs and Ingresses may name."""
    members_at_removal: tuple[str, ...] = ()
    host_objects: tuple[Ref, ...] = ()
    control_plane_objects: tuple[Ref, ...] = ()
    adaptations: Adaptations = Field(default_factory=Adaptations)

    @model_serializer(mode="wrap")
    def _without_unused_keys(self, dump: SerializerFunctionWrapHandler) -> Any:
        """So that a state is not rewritten for the sake of a new key."""
        fields = dump(self)
        for name in _ADDED_LATER:
            if getattr(self, name) in (Adaptations(), None, 0, "", ()):
                fields.pop(name, None)
                fields.pop(to_camel(name), None)
        return fields

    @property
    def release(self) -> Release:
        return Release(self.karmada_version, self.kubernetes_version, self.etcd_version)

    @property
    def exposes_members(self) -> bool:
        """An earlier fedctl, or karmadactl, installed it, and no `init` has added the member filter since."""
        return self.served_clusters and not self.keeps_members_apart

    @property
    def is_closed(self) -> bool:
        """A restore or an adoption keeps all clients away from the API server."""
        is_held = self.restore is not None and self.restore.stage in ("loading", "held")
        return is_held or self.adoption_is_at("copied", "loaded")

    @property
    def refuses_writes(self) -> bool:
        """Perhaps, and then fedctl must connect as the user who is exempt."""
        return self.move is not None or self.adoption_is_at("loaded", "trying", "switched")

    def adoption_is_at(self, *stages: AdoptionStage) -> bool:
        return self.adoption is not None and self.adoption.stage in stages

    @property
    def api_service(self) -> str:
        return self.api_service_name or API_SERVER.name

    @property
    def has_etcd_client_service(self) -> bool:
        """Clients of a single member then know it by a cluster IP, which stays when its Pod is replaced."""
        return self.defaults >= 4

    def on(self, release: Release) -> "State":
        return self.replace(**versions_of(release))

    def adapted(self, **changes: object) -> "State":
        return self.replace(adaptations=self.adaptations.replace(**changes))
