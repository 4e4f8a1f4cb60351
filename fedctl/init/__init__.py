"""What `init` does to a cluster, phase by phase, and exporting it as a Job. Other operations run the phases too."""
