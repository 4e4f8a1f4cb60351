"""What tells a control plane from another cluster. Commands that only read import this, and no template or key."""

from fedctl.base.objects import Ref

CLUSTERS = Ref("cluster.karmada.io/v1alpha1", "Cluster")
MARKER = Ref("v1", "ConfigMap", "fedctl-install", "kube-system")
CLUSTER_INFO = Ref("v1", "ConfigMap", "cluster-info", "kube-public")
BOOTSTRAP_GROUP = "system:bootstrappers:karmada:default-cluster-token"
FAILOVER_POLICY = Ref("policy.karmada.io/v1alpha1", "ClusterTaintPolicy", "fedctl-failover")
FAILOVER_TAINT = {"key": "fedctl.io/failover", "effect": "NoExecute"}

# In the control plane's namespace of the host.
STATE_SECRET, PKI_SECRET = "fedctl-state", "fedctl-pki"
LOCK = "fedctl"
LAST_BACKUP, LAST_DRILL = "fedctl-last-backup", "fedctl-last-drill"
ADMIN_USER = "system:fedctl:admin"
"""The user of the kubeconfig that can be revoked. Members know it by this name; its group is what changes."""
