"""Where the Pods go that load a snapshot onto new PVCs."""

from dataclasses import replace

from fedctl.config.load.settings import merge
from fedctl.config.load.validation import validate
from fedctl.manifests import restore
from tests.unit.samples import PVC, install_of

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def apart_from(app, key):
    return {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}


def test_they_keep_apart_as_the_user_wants_etcd_to_and_obey_the_users_other_terms():
    install = install_of(f"{PVC} --etcd-replicas=3")
    terms = [apart_from("etcd", "rack"), apart_from("database", "kubernetes.io/hostname")]
    own = {"etcd": {"local": {"affinity": {"podAntiAffinity": {REQUIRED: terms}}}}}
    install = replace(install, config=validate(merge(install.config.explicit(), own)).config)

    pod = restore.standing_loader(install, "etcd-data-etcd-0")

    apart, from_database = pod["spec"]["affinity"]["podAntiAffinity"][REQUIRED]
    assert (apart["topologyKey"], from_database) == ("rack", terms[1])
    assert apart["labelSelector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
    assert "app" not in apart["labelSelector"]["matchLabels"]
