"""The classes that every function shares."""

from fedctl.base.changes import Change, ChangedField
from fedctl.base.errors import BusyError, FedctlError, InputError, RefusedError
from fedctl.base.progress import Reporter

__all__ = ["BusyError", "Change", "ChangedField", "FedctlError", "InputError", "RefusedError", "Reporter"]
