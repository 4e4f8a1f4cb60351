"""Checks of a cluster, and the diagnosis of a Pod that is not ready."""
