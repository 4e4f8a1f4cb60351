"""The classes inside results, for annotations. Importing this is slow."""

from fedctl.cert.expiry import Lifetime
from fedctl.health.lines import Line
from fedctl.lifecycle.remove import RemovalPlan
from fedctl.lifecycle.restore.resuming import Effect
from fedctl.lifecycle.rotation.loose_ends import LooseEnd
from fedctl.lifecycle.rotation.stages import Report as Rotation
from fedctl.lifecycle.upgrade import UpgradePlan
from fedctl.member.fleet.run import Outcome
from fedctl.plane.access.tokens import Token
from fedctl.plane.plan.request import Request
from fedctl.workloads.forecast.result import Forecast
from fedctl.workloads.preview.result import Preview
from fedctl.workloads.promotion.result import Transfer
from fedctl.workloads.reading.get import Row
from fedctl.workloads.reading.logs import Source
from fedctl.workloads.why.chain import Explanation
from fedctl.workloads.why.steps import Step
from fedctl.workloads.why.survey import Survey

__all__ = [
    "Effect",
    "Explanation",
    "Forecast",
    "Lifetime",
    "Line",
    "LooseEnd",
    "Outcome",
    "Preview",
    "RemovalPlan",
    "Request",
    "Rotation",
    "Row",
    "Source",
    "Step",
    "Survey",
    "Token",
    "Transfer",
    "UpgradePlan",
]
