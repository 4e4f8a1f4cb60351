"""Pull mode: an agent in the member connects to the control plane, with a certificate of its own."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from fedctl.base import invocation
from fedctl.base.advice import advised
from fedctl.base.errors import FedctlError, RefusedError
from fedctl.base.objects import Obj, Ref, dig, digest, name_of
from fedctl.base.progress import Reporter
from fedctl.cert import pem
from fedctl.cert.kubeconfig import kubeconfig
from fedctl.check import cluster as cluster_checks
from fedctl.check.checks import Problem
from fedctl.check.host import pull_secrets
from fedctl.check.rollout import pods_of, wait_for_rollout
from fedctl.config.models.member import Member, member_name
from fedctl.config.models.urls import is_loopback
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError
from fedctl.kube.gate import Gate
from fedctl.kube.watch import poll
from fedctl.manifests import member as manifests
from fedctl.manifests import member_filter
from fedctl.manifests.control_plane import REGISTRIES_TO_TRY
from fedctl.manifests.images import karmada_image
from fedctl.member.cluster import credentials, membership, readiness, record
from fedctl.member.cluster.installed import Installed, find_agent, settings_secret
from fedctl.member.cluster.lookup import list_members
from fedctl.member.cluster.record import Intent
from fedctl.member.join import agent_pod, agent_settings, pending_key
from fedctl.member.join.invited import InvitedRegistrar
from fedctl.member.join.push import Enrolment
from fedctl.member.join.registrar import Identity, Registrar, renew_own
from fedctl.plane.apply import leases, mirrors


@dataclass(frozen=True)
class _Access:
    """The agent's present credential, seen to work."""

    identity: Identity
    connection: Cluster
    members: list[Obj]


def _refuse_another_agent(installed: Installed, member: Member, registrar: Registrar, intent: Intent) -> None:
    target = installed.target
    if (
        target
        and not (intent.replace or intent.new_certificate)
        and not registrar.trusts(target.ca_pem or "")
    ):
        # A mistyped hash or token is the likelier cause, and has its own message.
        _ = registrar.authority
        raise RefusedError(
            f"this cluster has an agent of another control plane ({target.server})",
            next_step=f"remove it from that one with `{advised(f'unregister {installed.name}')}`, or pass --replace",
        )
    if (target or installed.deployment) and member.agent.namespace != installed.namespace:
        raise RefusedError(
            f"this cluster's agent runs in the namespace {installed.namespace}, and cannot move",
        )


def _tried(identity: Identity, ca_pem: str, registrar: Registrar) -> _Access | None:
    connection = registrar.as_agent(identity, ca_pem)
    try:
        return _Access(identity, connection, list_members(connection))
    except ApiError:
        return None


def _present_access(installed: Installed, member: Member, registrar: Registrar) -> _Access | None:
    target = installed.target
    if not (target and installed.has_valid_certificate and installed.name == member.name):
        return None
    if not registrar.trusts(target.ca_pem or ""):
        return None
    return _tried(Identity(target.cert_pem or "", target.key_pem or ""), target.ca_pem or "", registrar)


def _interrupted_access(remote: Cluster, member: Member, registrar: Registrar) -> _Access | None:
    pair = pending_key.kept(remote, member.agent.namespace)
    is_own = pair and manifests.member_of(Identity(*pair).user) == member.name
    return _tried(Identity(*pair), registrar.authority, registrar) if pair and is_own else None


@contextlib.contextmanager
def _explaining_refusals(name: str) -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        _, is_the_filters, reason = error.message.partition(member_filter.REFUSAL)
        if not (is_the_filters and error.status == 403):
            raise
        raise RefusedError(
            f"the control plane refuses: {reason}",
            next_step=f"change that, or ask an administrator for an invitation: {advised(f'invite {name} --replace')}",
        ) from None


def _refuse(remote: Cluster, problems: list[Problem]) -> None:
    if problems:
        raise RefusedError(
            f"the {remote.name} cannot take the agent",
            details=[f"{problem.cause}; {problem.fix}" for problem in problems],
        )


def _preflight(remote: Cluster, member: Member) -> None:
    problems = [
        *cluster_checks.rights(remote, [cluster_checks.Permission("*", "*", "*")]),
        *pull_secrets(remote, member.agent.namespace, member.agent.image_pull_secrets),
    ]
    _refuse(remote, problems)


def _once_authorised(cluster: Cluster, write: Callable[[], Obj]) -> Obj:
    """The API server learns of new roles from a cache of its own, and the aggregated one remembers a no."""
    try:
        return write()
    except ApiError as error:
        if error.status != 403 or member_filter.REFUSAL in error.message:
            raise
    return poll(
        cluster,
        write,
        timeout=invocation.wait_limit(40),
        what="the agent's roles to take effect",
        interval=0.2,
    )


def _await_leadership(
    plane: Cluster, remote: Gate, member: Member, spec: Obj, agent: Obj, earlier: set[str], intent: Intent
) -> None:
    """After a change, Ready may still be the word of an `earlier` Pod."""
    arguments = manifests.agent_arguments(member, spec)
    if arguments.get("leader-elect") == "false":
        return
    lease = manifests.agent_lease(member.name)._replace(
        namespace=arguments["leader-elect-resource-namespace"] or ""
    )
    leases.pass_on(remote, agent, earlier, lambda: plane, lease)
    holders = tuple(f"{name_of(pod)}_" for pod in pods_of(remote.cluster, agent))

    def leads() -> bool | None:
        return str(dig(plane.get(lease), "spec", "holderIdentity")).startswith(holders) or None

    poll(plane, leads, timeout=intent.timeout, what="the agent to take its Lease", about=lease)


def _notes(member: Member, image: str, identity: Identity | None) -> dict[str, str]:
    tag = image.partition("@")[0].rpartition("/")[2].partition(":")[2]
    notes = {
        record.AGENT_VERSION: tag or "unknown",
        record.AGENT_NAMESPACE: member.agent.namespace,
        record.CERT_ROTATION: str(member.agent.cert_rotation).lower(),
    }
    if identity:
        certificate = pem.load_certificate(identity.certificate)
        notes |= record.validity_notes(certificate.not_valid_before_utc, certificate.not_valid_after_utc)
    return notes


class _Registration:
    """One member's way in. `remote` leads to the member, and the gates to the control plane are made from it."""

    def __init__(
        self, remote: Gate, registrar: Registrar, asked: Member, intent: Intent, tell: Callable[[str], None]
    ) -> None:
        self.remote, self.registrar, self.intent, self.tell = remote, registrar, intent, tell
        cluster = remote.cluster
        self.identity = membership.identity_of(cluster)
        membership.refuse_a_control_plane(cluster)
        self.installed = find_agent(cluster, asked.agent.namespace)
        self.explicit = agent_settings.explicit_settings(asked.agent, self.installed, intent)
        member = asked.model_copy(update={"agent": self.explicit})
        _refuse_another_agent(self.installed, member, registrar, intent)
        self.invited = registrar if isinstance(registrar, InvitedRegistrar) else None
        wants_new = intent.replace or intent.new_certificate
        self.access = None if wants_new else _present_access(self.installed, member, registrar)
        self.proof = None
        """Where a token is not enough, the member's own credential, with which it asks for a new one."""
        if self.access is None and registrar.admits_only_new_members:
            present = _present_access(self.installed, member, registrar) if wants_new else None
            self.proof = present or _interrupted_access(cluster, member, registrar)
        own = self.access or self.proof
        members = own.members if own else registrar.visible_members(member.name, self.identity)
        self.standing, self.known = self._judge(member, members)
        if self.known is None and intent.declared:
            # The certificate of a member that was removed must not come to life again.
            self.access = None
        self.member = record.settled(member, self.known)

    def _judge(self, member: Member, members: list[Obj]) -> tuple[membership.MembershipStatus, Obj | None]:
        server = self.remote.cluster.target.server
        return membership.judge(members, member, self.identity, server, replace=self.intent.replace)

    @property
    def has_foreign_agent(self) -> bool:
        takes_over = self.intent.replace or self.intent.declared
        return bool(self.installed.deployment and not self.installed.stored and not takes_over)

    def leave_as_it_is(self) -> Obj:
        if self.known is None:
            raise RefusedError(
                "this cluster has an agent that fedctl did not install, and is not a member under this name",
                next_step="pass --replace to take the agent over",
            )
        connection = self.access.connection if self.access else self.registrar.cluster
        return readiness.await_ready(connection, self.member.name, self.intent.timeout, self.tell)

    def _defaults(self) -> Obj:
        """A repeated line changes nothing; only --replace and a fleet file follow the control plane's version."""
        if self.installed.defaults and not (self.intent.replace or self.intent.declared):
            return self.installed.defaults
        published = self.registrar.agent_defaults()
        inherited = agent_settings.inherited(published, self.explicit, self.remote.cluster)
        return inherited | agent_settings.arguments_for(self.installed, self.intent) | self._pod_defaults()

    def _pod_defaults(self) -> Obj:
        if self.installed.defaults and not self.intent.replace:
            return {key: value for key, value in self.installed.defaults.items() if key == "pod"}
        return {"pod": agent_pod.for_a_new_agent(self.remote.cluster)}

    def _admitted(self, defaults: Obj, image: str, spec: Obj) -> Obj:
        """The defaults, with the Pod as the member admits it. Only a namespace that exists can be asked."""
        cluster, namespace = self.remote.cluster, manifests.namespace(self.member.agent.namespace)
        if not self.remote.dry_run:
            credentials.ensure_namespace(self.remote, namespace)
        elif cluster.get(Ref.of(namespace)) is None:
            return defaults
        shape, problems = agent_pod.review(cluster, self.member, spec, image, defaults.get("pod", {}))
        _refuse(cluster, problems)
        return defaults | ({"pod": shape} if shape else {})

    def _with_a_mirror(self, defaults: Obj, spec: Obj, reporter: Reporter) -> Obj:
        """Where the control plane names several registries, the member itself shows which one it can use."""
        agent, earlier = self.explicit, self.installed.defaults
        if defaults.get("mirror") or agent.image or agent.private_image_registry or self.remote.dry_run:
            return defaults
        if earlier and not (self.intent.replace or self.intent.declared):
            return defaults
        if not (registries := self.registrar.agent_defaults().get(REGISTRIES_TO_TRY)):
            return defaults

        def pod_for(registry: str) -> Obj:
            image = karmada_image(manifests.AGENT, registry, defaults["version"])
            return agent_pod.trial_pod(self.member, spec, image, defaults.get("pod", {}))

        found = earlier.get("version") == defaults["version"] and earlier.get("mirror")
        found = found or mirrors.first_that_serves(
            self.remote, registries.split(","), pod_for, self.intent.timeout
        )
        if isinstance(found, Problem):
            raise RefusedError(found.cause, details=list(found.details), next_step=found.fix)
        if found != earlier.get("mirror"):
            reporter.note(f"{self.member.name}: the agent's image comes from {found}; this choice is stored")
        return defaults | {
            "mirror": found,
            "settings": defaults["settings"] | {"privateImageRegistry": found},
        }

    def _cluster(self, known: Obj | None, notes: dict[str, str]) -> Obj:
        return record.wanted_cluster(
            self.member, known, self.identity, self.remote.cluster.target, self.intent, notes
        )

    def _certify(self, key: str, user: str) -> Identity:
        seconds = self.member.agent.cert_expiration_seconds
        if self.proof:
            return renew_own(self.proof.connection, user, seconds, key, self.intent.timeout, self.tell)
        certificate = self.registrar.certify(user, seconds, key)
        if self.registrar.admits_only_new_members:
            pending_key.keep_certificate(self.remote, self.member.agent.namespace, certificate.certificate)
        return certificate

    def _admit(self, image: str) -> tuple[Cluster, Identity | None, Obj]:
        """The control plane's side: roles, a certificate, the Cluster and its Secrets."""
        member, registrar, access, known = self.member, self.registrar, self.access, self.known
        key = "" if access or self.remote.dry_run else pending_key.obtain(self.remote, member.agent.namespace)
        own, is_same = access or self.proof, self.standing == "same"
        user = own.identity.user if own else registrar.user_for(member.name, key, is_same_cluster=is_same)
        if access is None or known is None or self.intent.declared:
            registrar.grant(self.remote, member, user, known)
        certificate: Identity | None
        if access:
            certificate, connection = access.identity, access.connection
        elif self.remote.dry_run:
            certificate, connection = None, registrar.cluster
        else:
            certificate = self._certify(key, user)
            connection = registrar.as_agent(certificate, registrar.authority)
            if self.invited:
                # Only now can it see whether this cluster is a member under another name.
                self._judge(member, list_members(connection))
        plane = self.remote.to(connection)
        revise = partial(self._cluster, notes=_notes(member, image, certificate))
        written = _once_authorised(connection, lambda: record.write_cluster(plane, known, revise))
        if known is None and certificate:
            registrar.grant(self.remote, member, user, written)
        # An agent that makes these itself is slow about it, and keeps a rebuilt member's stale ones.
        tokens = credentials.obtain(
            self.remote,
            member,
            renew=(self.intent.replace or self.intent.new_certificate) and self.standing == "same",
        )
        if certificate:
            credentials.publish(plane, member, tokens, written)
        return connection, certificate, written

    def _deploy(self, image: str, defaults: Obj, certificate: Identity | None, spec: Obj) -> Obj:
        remote, member, registrar = self.remote, self.member, self.registrar
        namespace = member.agent.namespace
        pair = (certificate.certificate, certificate.key) if certificate else ("", "")
        # The agent rewrites its kubeconfig when it rotates, which must not look like a reason to restart it.
        mark = self.installed.stored.get("credential", "") if self.access else digest(pair[0])
        credentials.ensure_namespace(remote, manifests.namespace(namespace))
        remote.ensure(
            settings_secret(namespace, self.explicit.explicit() | {"namespace": namespace}, defaults, mark)
        )
        if self.access is None:
            text = kubeconfig(registrar.server, registrar.authority, member.name, *pair)
            remote.ensure(manifests.agent_kubeconfig(namespace, text))
        if self.invited and not remote.dry_run:
            self.invited.use_up()
        pending_key.drop(remote, namespace)
        objects = agent_pod.objects(member, spec, image, mark, defaults.get("pod", {}))
        return [remote.ensure(obj) for obj in objects][-1]

    def apply(self, reporter: Reporter) -> Obj:
        defaults = self._defaults()
        self.member, image = agent_settings.effective(self.member, self.explicit, defaults)
        name, timeout = self.member.name, self.intent.timeout
        _preflight(self.remote.cluster, self.member)
        spec = self._cluster(self.known, {})["spec"]
        defaults = self._with_a_mirror(self._admitted(defaults, image, spec), spec, reporter)
        self.member, image = agent_settings.effective(self.member, self.explicit, defaults)
        if is_loopback(endpoint := spec["apiEndpoint"]):
            reporter.warn(
                f"{name}: workloads will arrive, but Karmada's cluster proxy cannot reach {endpoint}; "
                "--cluster-api-endpoint sets the address for it"
            )
        record.warn_of_rancher_proxy(self.member, endpoint, reporter)
        with _explaining_refusals(name):
            connection, certificate, written = self._admit(image)
        present = self.installed.deployment
        earlier = leases.candidates(self.remote, present) if present else set()
        agent = self._deploy(image, defaults, certificate, written["spec"])
        if self.remote.dry_run:
            return written
        try:
            wait_for_rollout(self.remote, agent, timeout, self.tell)
            _await_leadership(
                connection, self.remote, self.member, written["spec"], agent, earlier, self.intent
            )
            return readiness.await_ready(connection, name, timeout, self.tell)
        except FedctlError as error:
            error.left = f"{name} stays registered, and gets no workloads until its agent runs"
            error.then(
                f"run this again with what you change, or undo it: {advised(f'unregister {name} --force')}"
            )
            raise


def register(
    remote: Gate, registrar: Registrar, member: Member, intent: Intent, reporter: Reporter, task: str
) -> Enrolment:
    way = _Registration(remote, registrar, member, intent, partial(reporter.detail, task))
    if way.has_foreign_agent:
        cluster = way.leave_as_it_is()
        reporter.note(
            f"{member.name}: another tool made its agent, which is left as it is; --replace takes it over"
        )
    else:
        cluster = way.apply(reporter)
    return Enrolment(way.member, way.standing, cluster, way.known)


def default_name(cluster: Cluster, member: Member) -> str:
    return find_agent(cluster, member.agent.namespace).name or member_name(cluster.target.cluster_name)
