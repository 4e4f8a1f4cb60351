"""Every command, in an order in which each finds what it needs. It imports nothing heavy, since `call` is timed."""

from collections.abc import Callable
from typing import NamedTuple


class Work(NamedTuple):
    title: str
    arguments: str = ""
    """After the title's words. A name in braces is one of Federation.values."""
    call: Callable | None = None
    """The same through the API. It gets `fedctl.api` and those values."""
    is_karmadactls_too: bool = False
    before: str = ""
    """The method of Federation that prepares it, off the clock."""
    asks_every_member: bool = False
    """It then ends with 1, and names the imitated ones, which have no agent and no identity of their own."""


def _yes(_):
    return True


def _register(api, v):
    api.register(v.address, v.token, [v.pin], name=v.pulled, member_kubeconfig=v.pulled_file)


def _restore(api, v):
    api.restore("backup.tar.gz", approve_plan=_yes, approve_effects=_yes)


def _settle(action):
    return lambda api, _: api.settle_orphans(action, every=True, namespace="lost", approve=_yes)


_PLANE = " --kubeconfig {plane}"
_ARGUMENT = {"components": {"karmadaScheduler": {"extraArgs": [{"name": "v", "value": "3"}]}}}

WITHOUT_A_CLUSTER = (
    Work("version", is_karmadactls_too=True),
    Work("completion", "bash", is_karmadactls_too=True),
    Work("config print"),
    Work("config schema"),
    Work("config validate", "config.yaml"),
    Work("config export", "--fedctl-image registry.test/fedctl:1"),
    Work("images list"),
)
INIT = Work("init", call=lambda api, _: api.install())
JOINING = (
    Work(
        "join",
        "{pushed} --cluster-kubeconfig {pushed_file}" + _PLANE,
        lambda api, v: api.join(v.pushed, api.Host(v.plane), member_kubeconfig=v.pushed_file),
        is_karmadactls_too=True,
    ),
    Work("token create", _PLANE, lambda api, v: api.create_token(api.Host(v.plane)), is_karmadactls_too=True),
    Work(
        "register",
        "{address} --token {token} --discovery-token-ca-cert-hash {pin} --cluster-name {pulled}"
        " --kubeconfig {pulled_file}",
        _register,
        is_karmadactls_too=True,
        before="issue_token",
    ),
)
READING = (
    Work("token list", _PLANE, lambda api, v: api.list_tokens(api.Host(v.plane)), True, "deploy"),
    Work("get", "pods -n shop --operation-scope members -C {pushed}" + _PLANE, is_karmadactls_too=True),
    Work("get --operation-scope=members", "pods -n shop", asks_every_member=True),
    Work("logs", "deployment/web -n shop -C {pushed}" + _PLANE, is_karmadactls_too=True),
    Work("members list", call=lambda api, _: api.list_members()),
    Work("why", "deployment/web -n shop", lambda api, _: api.why("deployment", "web", namespace="shop")),
    Work("why --all", "-n shop", lambda api, _: api.why_all(namespace="shop")),
    Work("preview", "-f override.yaml", lambda api, _: api.preview(["override.yaml"])),
    Work("orphans list", call=lambda api, _: api.list_orphans(), asks_every_member=True),
    Work("status", call=lambda api, _: api.status(), asks_every_member=True),
    Work("verify", call=lambda api, _: api.verify(), asks_every_member=True),
    Work("diff", call=lambda api, _: api.install(dry_run=True)),
    Work("kubeconfig", call=lambda api, _: api.kubeconfig()),
    Work("config view", call=lambda api, _: api.stored_config()),
    Work("certs check", call=lambda api, _: api.certificates()),
    Work("etcd status", call=lambda api, _: api.etcd_status()),
    Work("addons list", call=lambda api, _: api.list_addons()),
    Work("support-bundle", "bundle.tar.gz", lambda api, _: api.support_bundle("bundle.tar.gz")),
)
MEMBERS = (
    Work(
        "token delete",
        "{token}" + _PLANE,
        lambda api, v: api.delete_tokens([v.token], api.Host(v.plane)),
        is_karmadactls_too=True,
    ),
    Work("invite", "north", lambda api, _: api.invite("north")),
    Work("cordon", "{pushed}" + _PLANE, lambda api, v: api.cordon([v.pushed], api.Host(v.plane)), True),
    Work("uncordon", "{pushed}" + _PLANE, lambda api, v: api.uncordon([v.pushed], api.Host(v.plane)), True),
    Work(
        "taint",
        "clusters {pulled} old:NoSchedule" + _PLANE,
        lambda api, v: api.taint([v.pulled], ["old:NoSchedule"], api.Host(v.plane)),
        is_karmadactls_too=True,
    ),
    Work("drain", "{pushed} --yes", lambda api, v: api.drain(v.pushed), before="untaint"),
    Work("uncordon --rebalance", "{pushed} --yes", lambda api, v: api.uncordon([v.pushed], rebalance=True)),
    Work("members apply", "-f fleet.yaml", lambda api, _: api.apply_fleet("fleet.yaml")),
    Work(
        "members renew",
        "{pulled} --cluster-kubeconfig {pulled_file}",
        lambda api, v: api.renew_member(v.pulled, member_kubeconfig=v.pulled_file),
    ),
    Work(
        "promote",
        "deployment old -n legacy -C {pushed}" + _PLANE,
        lambda api, v: api.promote(v.pushed, api.Host(v.plane), objects=["deploy/old"], namespace="legacy"),
        is_karmadactls_too=True,
    ),
    Work("demote", "--all -n legacy --yes", lambda api, _: api.demote(every=True, namespace="legacy")),
    Work(
        "orphans delete",
        "--all -n lost --yes",
        _settle("delete"),
        before="lose_a_template",
        asks_every_member=True,
    ),
    Work(
        "orphans adopt",
        "--all -n lost --yes",
        _settle("adopt"),
        before="lose_a_template",
        asks_every_member=True,
    ),
)
UPKEEP = (
    Work("init --karmada-scheduler-extra-args=--v=3", call=lambda api, _: api.install(settings=_ARGUMENT)),
    Work("addons enable", "karmada-descheduler", lambda api, _: api.enable_addons(["karmada-descheduler"])),
    Work(
        "addons disable",
        "karmada-descheduler --yes",
        lambda api, _: api.disable_addons(["karmada-descheduler"]),
    ),
    Work("etcd defrag", call=lambda api, _: api.defragment_etcd()),
    Work("maintenance run", "defrag", before="schedule"),
    Work("backup", "backup.tar.gz", lambda api, _: api.backup("backup.tar.gz"), before="unschedule"),
    Work("restore --drill", "backup.tar.gz", lambda api, _: api.drill("backup.tar.gz")),
    Work("restore", "backup.tar.gz --yes", _restore),
    Work("certs renew", call=lambda api, _: api.renew_certificates()),
    Work("kubeconfig --revoke", "--yes", lambda api, _: api.revoke_kubeconfig()),
    # An imitated member has no agent that could take the new CA.
    Work("certs rotate-ca", "--yes --force", lambda api, _: api.rotate_ca(force=True)),
    Work("encryption rotate", call=lambda api, _: api.rotate_storage_key(), before="encrypt"),
    Work("upgrade plan", "--to {next}", lambda api, v: api.plan_upgrade(to=v.next), before="load_next"),
    Work("upgrade apply", "--to {next} --yes", lambda api, v: api.upgrade(to=v.next)),
)
LEAVING = (
    Work(
        "unjoin",
        "{pushed} --cluster-kubeconfig {pushed_file} --cluster-context {pushed_context}" + _PLANE,
        lambda api, v: api.unjoin(v.pushed, api.Host(v.plane), member_kubeconfig=v.pushed_file),
        is_karmadactls_too=True,
        before="undeploy",
    ),
    Work(
        "unregister",
        "{pulled} --cluster-kubeconfig {pulled_file}",
        lambda api, v: api.unregister(v.pulled, member_kubeconfig=v.pulled_file),
        is_karmadactls_too=True,
    ),
)
ENDING = (
    Work(
        "move",
        "--to-kubeconfig {new_host} --yes",
        lambda api, v: api.move(to_kubeconfig=v.new_host),
        before="start_a_new_host",
        asks_every_member=True,
    ),
    Work(
        "deinit",
        "--kubeconfig {new_host} --purge-data --keep-members --yes",
        lambda api, v: api.uninstall(api.Host(v.new_host), purge_data=True, keep_members=True),
    ),
)
ADOPT = Work("adopt", "--yes", lambda api, _: api.adopt())

LIFE = (*WITHOUT_A_CLUSTER, INIT, *JOINING, *READING, *MEMBERS, *UPKEEP, *LEAVING, *ENDING)
BY_TITLE = {work.title: work for work in (*LIFE, ADOPT)}
NOT_TIMED = {
    "etcd replace": "it needs three nodes, and waits 30 s for DNS caches",
    "config supersede": "it is a step of an exported Job",
    "images save": "its time is skopeo's and the registry's",
    "images push": "its time is skopeo's and the registry's",
    "images mirror": "its time is skopeo's and the registry's",
}
