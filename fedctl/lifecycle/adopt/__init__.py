"""Taking over a control plane that karmadactl, the Helm chart or the operator installed."""

from fedctl.lifecycle.adopt.found import namespace_of
from fedctl.lifecycle.adopt.plan import AdoptionPlan, plan_adoption
from fedctl.lifecycle.adopt.stages import adopt

__all__ = ["AdoptionPlan", "adopt", "namespace_of", "plan_adoption"]
