"""Where Karmada puts workloads: explaining it, draining a member, and reading across members."""
