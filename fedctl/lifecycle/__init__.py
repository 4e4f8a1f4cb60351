"""What happens to a control plane after it is installed."""
