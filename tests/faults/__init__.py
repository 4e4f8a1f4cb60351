"""A proxy that kills fedctl or fails its requests, and the sweep built on it. See tests/README.md."""
