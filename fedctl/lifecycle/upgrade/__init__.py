"""Upgrading to a newer Karmada, and rolling back."""

from fedctl.lifecycle.upgrade.plan import UpgradePlan, plan_upgrade
from fedctl.lifecycle.upgrade.stages import apply_upgrade, clear_abandoned_lock

__all__ = ["UpgradePlan", "apply_upgrade", "clear_abandoned_lock", "plan_upgrade"]
