"""Real Kubernetes clusters on one Linux machine, with no route out. See tests/README.md."""
