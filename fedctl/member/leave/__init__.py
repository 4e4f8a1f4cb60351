"""Removing a member."""

from fedctl.member.leave.steps import Departure, Layout, LeaveOptions, depart, plan_departure

__all__ = ["Departure", "Layout", "LeaveOptions", "depart", "plan_departure"]
