"""The API server's audit log, and its policy in the shape of `audit.k8s.io/v1`."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, model_validator

from fedctl.config.models import values
from fedctl.config.models.section import Section, Text, blank_or

Level = Annotated[str, AfterValidator(values.one_of("None", "Metadata", "Request", "RequestResponse"))]
AuditStage = Annotated[
    str, AfterValidator(values.one_of("RequestReceived", "ResponseStarted", "ResponseComplete", "Panic"))
]


def _url(text: str) -> str:
    if text != "*" and (not text.startswith("/") or "*" in text[:-1]):
        raise ValueError(f"{text!r} must begin with a slash, and may have a * only at its end")
    return text


class GroupResources(Section):
    group: Annotated[str, blank_or(values.object_name)] = ""
    resources: tuple[str, ...] = ()
    resource_names: tuple[Text, ...] = ()

    @model_validator(mode="after")
    def _names_need_a_resource(self) -> Self:
        if self.resource_names and not self.resources:
            raise ValueError("resourceNames needs resources")
        return self


class Rule(Section):
    level: Level
    users: tuple[Text, ...] = ()
    user_groups: tuple[Text, ...] = ()
    verbs: tuple[str, ...] = ()
    resources: tuple[GroupResources, ...] = ()
    namespaces: tuple[Text, ...] = ()
    non_resource_urls: tuple[Annotated[str, AfterValidator(_url)], ...] = Field(
        default=(), alias="nonResourceURLs"
    )
    omit_stages: tuple[AuditStage, ...] = ()
    omit_managed_fields: bool = False

    @model_validator(mode="after")
    def _has_one_subject(self) -> Self:
        if self.non_resource_urls and (self.resources or self.namespaces):
            raise ValueError("a rule with nonResourceURLs cannot have resources or namespaces")
        return self


class Policy(Section):
    rules: tuple[Rule, ...] = ()
    omit_stages: tuple[AuditStage, ...] = ()
    omit_managed_fields: bool = False


class PolicyFile(Policy):
    api_version: Literal["audit.k8s.io/v1"]
    kind: Literal["Policy"]
    metadata: dict[str, JsonValue] = {}
    rules: tuple[Rule, ...] = Field(min_length=1)


class Audit(Section):
    enabled: bool = False
    policy_file: str = ""
    """It is read into `policy`, and not stored."""
    policy: Policy = Field(default_factory=Policy.left_out)

    @property
    def is_on(self) -> bool:
        return self.enabled if "enabled" in self.model_fields_set else bool(self.policy.rules)
