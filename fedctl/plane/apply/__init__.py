"""What the steps of a run share: the run itself, its last checks, and starting and stopping Pods."""
