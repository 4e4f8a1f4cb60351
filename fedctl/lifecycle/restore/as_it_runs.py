"""Correcting a backup's settings by what runs now, where applying the old ones would lose data or downgrade."""

import contextlib
from dataclasses import replace

from fedctl.base.objects import Obj, Ref, dig
from fedctl.config import releases
from fedctl.config.components import CONTROLLER_MANAGER, ETCD, Component
from fedctl.config.load import rules
from fedctl.config.load import settings as explicit
from fedctl.config.load.validation import validate
from fedctl.kube.client import Cluster
from fedctl.manifests.install import Install
from fedctl.plane.plan.preflight import with_etcd_where_it_runs


def _container(workload: Obj, component: Component) -> Obj:
    containers: list[Obj] = workload["spec"]["template"]["spec"]["containers"]
    return next(entry for entry in containers if entry["name"] == component.name)


def _storage_of(etcd: Obj) -> dict[str, object]:
    for claim in dig(etcd, "spec", "volumeClaimTemplates", default=[]):
        return {
            rules.MODE: "PVC",
            rules.CLASS: claim["spec"]["storageClassName"],
            rules.SIZE: claim["spec"]["resources"]["requests"]["storage"],
            rules.REPLICAS: etcd["spec"]["replicas"] or 1,
        }
    volume = next(
        entry for entry in etcd["spec"]["template"]["spec"]["volumes"] if entry["name"] == "etcd-data"
    )
    if "hostPath" in volume:
        return {rules.MODE: "hostPath", rules.DATA_PATH: volume["hostPath"]["path"], rules.REPLICAS: 1}
    return {rules.MODE: "emptyDir", rules.REPLICAS: 1}


def _with_storage_of(etcd: Obj, install: Install) -> Install:
    settings, storage = install.config.explicit(), _storage_of(etcd)
    for path, value in storage.items():
        picked = install.state.storage_class if path == rules.CLASS else None
        if value != (install.config.at(path) or picked):
            explicit.put(settings, path, value)
    config = validate(settings).config
    peers = next(
        (word for word in _container(etcd, ETCD)["command"] if word.startswith("--initial-cluster=")), ""
    )
    count = peers.count("://")
    state = install.state.replace(
        storage_class=storage.get(rules.CLASS, ""),
        etcd_node="",
        etcd_folder="",
        etcd_template_members=count if count > config.etcd.local.replicas else 0,
    )
    return replace(install, config=config, state=state)


def _with_version_of(controllers: Obj, install: Install) -> Install:
    tag = _container(controllers, CONTROLLER_MANAGER)["image"].partition("@")[0].rpartition(":")[2]
    with contextlib.suppress(ValueError):
        release = releases.release_of(tag)
        if releases.numbers(release.karmada) > releases.numbers(install.state.karmada_version):
            older = ["karmadaVersion", "karmadaCRDs", "karmadaCRDsSHA256"]
            config = validate(explicit.without(install.config.explicit(), older)).config
            return replace(install, config=config, state=install.state.on(release), packed_crds=b"")
    return install


def as_it_runs(host: Cluster, install: Install) -> Install:
    if etcd := host.get(Ref("apps/v1", "StatefulSet", ETCD.name, install.namespace)):
        install = with_etcd_where_it_runs(host, _with_storage_of(etcd, install))
    if controllers := host.get(Ref("apps/v1", "Deployment", CONTROLLER_MANAGER.name, install.namespace)):
        install = _with_version_of(controllers, install)
    return install
