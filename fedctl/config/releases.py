"""The Karmada releases that fedctl installs, and where their images come from."""

from typing import NamedTuple


class Release(NamedTuple):
    karmada: str
    kubernetes: str
    etcd: str


DEFAULT_RELEASE = Release("v1.18.2", "v1.35.2", "3.6.6-0")

OLDEST_HOST = (1, 26)

KARMADA_REGISTRY = "docker.io/karmada"
KUBE_MIRRORS = {"global": "registry.k8s.io", "cn": "registry.cn-hangzhou.aliyuncs.com/google_containers"}
