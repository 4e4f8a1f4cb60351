"""The objects of the add-on `monitoring`."""

import json
from dataclasses import replace

import pytest

from fedctl.cert.pki import with_leaves
from fedctl.config.load.settings import merge
from fedctl.config.load.validation import validate
from fedctl.health.metrics import MEANINGS
from fedctl.manifests import monitoring
from fedctl.manifests.monitoring.alerts import rule_groups
from fedctl.manifests.monitoring.dashboard import dashboard
from tests.support.paths import DOCS
from tests.support.prometheus import metric_names
from tests.unit.samples import EXTERNAL, PVC, install_of


def monitored(flags="", **settings):
    install = install_of(f"{flags} --fedctl-image=registry.example.com/fedctl:1")
    config = validate(
        merge(install.config.explicit(), {"addons": {"monitoring": {"enabled": True} | settings}})
    ).config
    return replace(
        install, config=config, pki=with_leaves(install.pki, config, install.state, install.namespace)
    )


def rules_of(install):
    return rule_groups(install)[0]["rules"]


def test_each_alert_links_to_its_runbook_and_each_runbook_has_its_alert():
    rules = rules_of(monitored(f"{PVC} --etcd-replicas=3", docsURL="https://wiki.example.com/fedctl/"))
    titles = [
        line[3:] for line in (DOCS / "guides/alerts.md").read_text().splitlines() if line.startswith("## ")
    ]
    assert {rule["annotations"]["runbook_url"] for rule in rules} == {
        f"https://wiki.example.com/fedctl/guides/alerts.md#{title.lower()}" for title in titles
    }


def test_the_queries_name_only_metrics_that_fedctl_writes_and_the_manual_lists_them():
    queries = [rule["expr"] for rule in rules_of(monitored())] + [json.dumps(dashboard("n"))]
    own = {name for query in queries for name in metric_names(query) if name.startswith("fedctl_")}
    assert {"fedctl_job_failed"} < own <= MEANINGS.keys()
    assert [name for name in MEANINGS if f"`{name}`" not in (DOCS / "guides/monitoring.md").read_text()] == []


def test_an_external_etcd_has_no_alerts():
    assert [rule["alert"] for rule in rules_of(monitored(EXTERNAL)) if "Etcd" in rule["alert"]] == []


@pytest.mark.parametrize("operator", [True, False])
def test_it_gives_either_the_operators_objects_or_a_scrape_config(operator):
    objects = monitoring.host_objects(monitored(prometheusOperator=operator, labels={"release": "own"}))
    services = [obj["metadata"]["labels"] for obj in objects if obj["kind"] == "Service"]
    monitors = [obj for obj in objects if obj["kind"] == "ServiceMonitor"]
    names = [obj["metadata"]["name"] for obj in objects]
    assert (len(monitors), "fedctl-prometheus" in names) == (
        (len(services), False) if operator else (0, True)
    )
    for monitor in monitors:
        selector = monitor["spec"]["selector"]["matchLabels"].items()
        assert (
            sum(selector <= labels.items() for labels in services),
            monitor["metadata"]["labels"]["release"],
        ) == (1, "own")
