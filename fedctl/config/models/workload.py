"""The settings that every component takes."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, JsonValue, model_validator

from fedctl.base.objects import INSTALL_LABEL, MANAGED_BY_LABEL
from fedctl.config.models import values
from fedctl.config.models.affinity import Affinity
from fedctl.config.models.pod import Argument, Mount, Resources, Toleration, Variable
from fedctl.config.models.section import Count, Image, LabelKey, Labels, Name, Section, Text, blank_or

Tag = Annotated[Text, blank_or(values.image_tag)]
Fragment = dict[str, JsonValue]
"""A piece of a Kubernetes object, which the API server checks."""


def _not_fedctls(keys: dict[str, str]) -> dict[str, str]:
    for key in keys:
        if key in ("app", "apiserver", MANAGED_BY_LABEL) or key.startswith(
            INSTALL_LABEL.partition("/")[0] + "/"
        ):
            raise ValueError(f"{key!r} is fedctl's own: Services and fedctl find the Pods by it")
    return keys


Annotations = Annotated[dict[LabelKey, Text], AfterValidator(_not_fedctls)]


def _untagged(repository: str) -> str:
    if "@" in repository or ":" in repository.rpartition("/")[2]:
        raise ValueError(
            f"{repository!r} has a tag or a digest; put the tag in `tag`, or the whole name in `image`"
        )
    return repository


class SecurityContext(Section):
    """A Pod's and a container's fields together; each goes where Kubernetes has it."""

    run_as_user: Count | None = Field(default=None, ge=0)
    run_as_group: Count | None = Field(default=None, ge=0)
    run_as_non_root: bool | None = None
    fs_group: Count | None = Field(default=None, ge=0)
    fs_group_change_policy: str | None = None
    supplemental_groups: tuple[Count, ...] | None = None
    supplemental_groups_policy: str | None = None
    sysctls: tuple[Fragment, ...] | None = None
    se_linux_options: Fragment | None = None
    se_linux_change_policy: str | None = None
    seccomp_profile: Fragment | None = None
    app_armor_profile: Fragment | None = None
    allow_privilege_escalation: bool | None = None
    capabilities: Fragment | None = None
    privileged: bool | None = None
    proc_mount: str | None = None
    read_only_root_filesystem: bool | None = None


class ImageChoice(Section):
    image: Image = ""
    repository: Annotated[Image, AfterValidator(_untagged)] = ""
    tag: Tag = ""


class Sidecar(ImageChoice):
    resources: Resources = Field(default_factory=Resources.left_out)


class Workload(ImageChoice):
    replicas: Count = Field(default=1, ge=1, le=100)
    priority_class: Name = "system-node-critical"
    extra_args: tuple[Argument, ...] = ()
    resources: Resources = Field(default_factory=Resources.left_out)
    node_selector: Labels = {}
    tolerations: tuple[Toleration, ...] = ()
    affinity: Affinity = Field(default_factory=Affinity.left_out)
    security_context: SecurityContext = Field(default_factory=SecurityContext.left_out)
    labels: Annotated[Labels, AfterValidator(_not_fedctls)] = {}
    annotations: Annotations = {}
    env: tuple[Variable, ...] = ()
    extra_mounts: tuple[Mount, ...] = ()
    patch: Fragment = {}

    @model_validator(mode="after")
    def _mounts_are_distinct(self) -> Self:
        sources: dict[str, object] = {}
        for mount in self.extra_mounts:
            if sources.setdefault(mount.name, mount.source) != mount.source:
                raise ValueError(f"two of the extraMounts are named {mount.name} and have different sources")
        return self
