"""Keys, certificates and kubeconfigs. Nothing here needs a cluster."""
