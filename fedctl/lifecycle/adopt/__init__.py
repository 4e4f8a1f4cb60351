"""Taking over a control plane that karmadactl installed."""

from fedctl.lifecycle.adopt.plan import AdoptionPlan, locate_stock, plan_adoption
from fedctl.lifecycle.adopt.stages import adopt

__all__ = ["AdoptionPlan", "adopt", "locate_stock", "plan_adoption"]
