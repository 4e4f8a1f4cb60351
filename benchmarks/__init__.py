"""Measurements against real lab clusters. docs/performance.md has the method and the figures."""
