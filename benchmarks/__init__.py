"""Measurements against real lab clusters. benchmarks/README.md has the methods."""
