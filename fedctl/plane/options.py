"""How one run is to go, apart from what it is to achieve."""

from dataclasses import dataclass
from datetime import timedelta


@dataclass(frozen=True)
class Options:
    dry_run: bool = False
    """For whoever opens the gate. From then on, only the gate is asked."""
    skipped: frozenset[str] = frozenset()
    """The phases that the user leaves out."""
    ignored: frozenset[str] = frozenset()
    token_ttl: timedelta | None = None
    """To give one is to ask for a token."""
    purpose: str = "init"
    """The command that is running. The engine takes it from the operation."""
    without_admission_rules: frozenset[str] = frozenset()
    """The user's webhook configurations and policy bindings that a restore leaves out."""
