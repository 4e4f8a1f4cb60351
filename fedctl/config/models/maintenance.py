"""The settings of the scheduled Jobs, and of monitoring."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from fedctl.config import schedules
from fedctl.config.models import values
from fedctl.config.models.pod import Resources, Toleration, Variable
from fedctl.config.models.section import Count, Labels, Name, Section, Text, blank_or, listed
from fedctl.config.models.workload import Annotations

ON_A_PVC = "pvc://"

Schedule = Annotated[str, blank_or(schedules.schedule)]


def _destination(text: str) -> str:
    scheme, _, place = text.strip().partition("://")
    if f"{scheme.lower()}://" == ON_A_PVC:
        return ON_A_PVC + values.object_name(place.removesuffix("/"))
    if scheme.lower() != "s3" or not re.fullmatch(r"[\w.-]+(/.*)?", place):
        # The text is not quoted, since it may hold a secret key.
        raise ValueError("write s3://BUCKET/PREFIX/ without credentials or a port, or pvc://NAME")
    return f"s3://{place.removesuffix('/')}/"


def _recipient(text: str) -> str:
    if not text.strip().startswith(("age1", "ssh-")):
        # Nor is this one, since it may be a private key.
        raise ValueError("expected a public key that starts with age1 or ssh-")
    return text.strip()


class Task(Section):
    schedule: Schedule = ""


class Backup(Task):
    destination: Annotated[str, blank_or(_destination)] = ""
    keep: Count = Field(default=7, ge=1, le=100_000)
    recipients: Annotated[
        tuple[Annotated[str, AfterValidator(_recipient)], ...], BeforeValidator(listed)
    ] = ()
    credentials_secret: Name = ""

    @property
    def claim(self) -> str:
        """The name of the PVC, if the destination is one."""
        return self.destination.removeprefix(ON_A_PVC) if self.destination.startswith(ON_A_PVC) else ""


class Drill(Task):
    identity_secret: Name = ""


class Renewal(Task):
    within: Annotated[str, blank_or(values.lifetime)] = ""


class Maintenance(Section):
    backup: Backup = Field(default_factory=Backup.left_out)
    drill: Drill = Field(default_factory=Drill.left_out)
    defrag: Task = Field(default_factory=Task.left_out)
    renewal: Renewal = Field(default_factory=Renewal.left_out)
    env: tuple[Variable, ...] = ()
    resources: Resources = Field(default_factory=Resources.left_out)
    node_selector: Labels = {}
    tolerations: tuple[Toleration, ...] = ()
    service_account_annotations: Annotations = {}
    """For the Jobs that use the bucket, where the cloud gives a ServiceAccount its permissions."""


class Monitoring(Section):
    enabled: bool = False
    prometheus_operator: bool = False
    labels: Labels = {}
    """By which a Prometheus or a Grafana selects the objects that are meant for it."""
    schedule: Annotated[str, AfterValidator(schedules.schedule)] = "*/2 * * * *"
    docs_url: Text = Field(default="docs", alias="docsURL")
