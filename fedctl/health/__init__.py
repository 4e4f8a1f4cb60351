"""How a control plane is doing. Nothing here changes it, but for the canary of `verify`."""
