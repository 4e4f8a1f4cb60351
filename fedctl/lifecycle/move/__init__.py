"""Moving a control plane to another host cluster."""
