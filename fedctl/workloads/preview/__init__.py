"""What applying or deleting some manifests would do to the members."""
