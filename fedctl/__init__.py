"""Install and look after a Karmada multi-cluster control plane. `fedctl.api` is the interface for programs."""

__version__ = "0.3.0"
