kind: Series
images:
  etcd: registry.k8s.io/etcd:3.6.6-0
  karmada-apiserver: registry.k8s.io/kube-apiserver:v1.34.1
  karmada-aggregated-apiserver: docker.io/karmada/karmada-aggregated-apiserver:v1.16.8
  kube-controller-manager: registry.k8s.io/kube-controller-manager:v1.34.1
  karmada-scheduler: docker.io/karmada/karmada-scheduler:v1.16.8
  karmada-controller-manager: docker.io/karmada/karmada-controller-manager:v1.16.8
  karmada-webhook: docker.io/karmada/karmada-webhook:v1.16.8
crds: {}
