"""Moving the old etcd's data onto fedctl's volumes, as a backup and a restore do.

Only API servers write to etcd, so nothing changes once they have stopped. The new control plane then refuses users'
writes until all its Pods run. So a rollback to the old data loses nothing.
"""

import contextlib
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from fedctl.base import progress
from fedctl.base.errors import RefusedError
from fedctl.base.objects import Obj, Ref, dig, encode, name_of, secret_text
from fedctl.base.progress import Reporter
from fedctl.cert import issue, pem
from fedctl.cert.table import leaves_of
from fedctl.check.checks import Finding
from fedctl.config.models.state import Adoption
from fedctl.config.well_known import CLUSTERS
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError, UnreachableError
from fedctl.kube.watch import poll
from fedctl.lifecycle import backup
from fedctl.lifecycle.adopt.found import secret_behind
from fedctl.lifecycle.move import write_stop
from fedctl.lifecycle.restore import volumes
from fedctl.lifecycle.restore.stages import foreign_data
from fedctl.manifests import restore as scripts
from fedctl.manifests.install import Install
from fedctl.plane import helper_pods
from fedctl.plane.access import admin
from fedctl.plane.apply import usable
from fedctl.plane.apply.run import Run
from fedctl.plane.apply.stopping import wait_limit
from fedctl.plane.etcd import survey
from fedctl.plane.etcd.members import etcd_pods


def adoption_of(run: Run) -> Adoption:
    assert run.install.state.adoption is not None
    return run.install.state.adoption


def other_data(run: Run) -> list[Finding]:
    """A directory that is not the old etcd's may be another etcd's."""
    if adoption_of(run).reuses_volumes:
        return []
    unknown = replace(run.install, state=run.install.state.replace(etcd_folder=""))
    return [finding._replace(ignorable=False) for finding in foreign_data(run.host, unknown)]


def _renewed(run: Run, pod: Obj) -> bool:
    place = secret_behind(pod["spec"], "cert-file")
    if place is None:
        return False
    ref, file = Ref("v1", "Secret", place[0], run.install.namespace), place[1]
    old = pem.load_certificate(secret_text(run.host.cluster.get(ref))[file])
    if old.not_valid_after_utc > datetime.now(UTC) + timedelta(minutes=10):
        return False
    authority = run.install.pki.authority(adoption_of(run).etcd_signer)
    new = issue.extended(old, authority, timedelta(days=30))
    run.host.patch(ref, {"data": {file: encode(pem.certificate_text(new))}})
    return True


def renew_old_etcd(run: Run) -> None:
    """etcd's HTTP gateway is its own client, so with an expired certificate it can send no snapshot."""
    host, install = run.host.cluster, run.install
    pods = etcd_pods(host, install)
    if not (pods and _renewed(run, pods[0])):
        return
    for pod in pods:
        # The kubelet then refreshes the mounted Secret at once, and etcd reads the file for each connection.
        run.host.patch(
            Ref.of(pod), {"metadata": {"annotations": {"fedctl.io/renewed": adoption_of(run).mark}}}
        )
    poll(
        host,
        lambda: survey.has_quorum(survey.survey(host, install)) or None,
        timeout=run.timeout,
        what="the old etcd to use its renewed certificate",
        interval=2,
    )


def snapshot_size(run: Run) -> int:
    members = survey.survey(run.host.cluster, run.install)
    if not survey.has_quorum(members):
        raise RefusedError(
            "the old etcd has no quorum, so fedctl cannot be sure to copy its newest data",
            details=[f"{member.name}: {member.problem}" for member in members if member.pod],
            next_step="get it running, and see that you may port-forward to it",
        )
    return max(member.size for member in members)


def copy(run: Run) -> None:
    """The copy lies beside whatever the volumes hold, until `swap_in`."""
    host, install = run.host.cluster, run.install
    helper_pods.await_none(host, install.namespace, wait_limit())
    with contextlib.ExitStack() as stack:
        made = backup.in_passing(host, install, "the adoption", stack)
        volumes.unpack(run.host, install, made, adoption_of(run).mark, progress.listener())


def swap_in(run: Run) -> None:
    script = f"[ ! -e {scripts.UNPACKED}/member ] || {{ {scripts.swap_in(adoption_of(run).mark)}; }}"
    volumes.run_on_each(run.host, run.install, script, "put the copied data in place")


def swap_back(run: Run) -> None:
    volumes.run_on_each(
        run.host, run.install, scripts.swap_back(adoption_of(run).mark), "put the old data back"
    )


def discard_old_data(run: Run) -> None:
    script = scripts.discard_kept(adoption_of(run).mark, unless_used=False)
    volumes.run_on_each(run.host, run.install, script, "delete the old etcd's files")


def stop_writes(run: Run) -> None:
    """What the components write, the old ones would write again."""
    identities = {component.identity for component in run.install.config.running}
    exempt = [leaf.common_name for leaf in leaves_of(run.install.config) if leaf.name in identities]
    with write_stop.connections(run) as (gate, as_admin):
        message = "fedctl is adopting this control plane; write again in a moment"
        write_stop.begin(gate, run.install, as_admin, run.timeout, message, exempt)
        usable.release_leases(gate, run.install)


def take_writes(run: Run) -> None:
    with write_stop.connections(run) as (gate, as_admin):
        write_stop.end(gate, run.install, as_admin, run.timeout)


def members_edited_since_the_copy(host: Cluster, install: Install) -> list[str]:
    """No admission policy covers the Cluster API, so the write stop does not."""
    adoption = install.state.adoption
    if not (adoption and adoption.stage == "trying"):
        return []
    with contextlib.suppress(ApiError, UnreachableError), admin.connect(host, install, Reporter()) as cluster:
        return [
            name_of(member)
            for member in cluster.list(CLUSTERS)
            if any(
                entry.get("time", "") > adoption.copied_at
                and not (entry.get("subresource") or entry["manager"].startswith("karmada-"))
                for entry in dig(member, "metadata", "managedFields", default=[])
            )
        ]
    return []
