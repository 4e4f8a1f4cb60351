"""The add-on `monitoring`: what Prometheus scrapes, the alerts, and the dashboard."""

from fedctl.manifests.monitoring.objects import control_plane_objects, host_objects
from fedctl.manifests.monitoring.targets import METRICS_FILE, OWN_METRICS

__all__ = ["METRICS_FILE", "OWN_METRICS", "control_plane_objects", "host_objects"]
