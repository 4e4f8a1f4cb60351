"""Values in, Kubernetes objects out. Nothing here needs a cluster."""
