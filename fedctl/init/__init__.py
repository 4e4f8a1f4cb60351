"""Making the host cluster match the stored config, state and keys."""
