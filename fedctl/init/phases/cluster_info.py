"""cluster-info, and the tokens' permission to register, but only behind an admission policy that is seen to deny."""

from dataclasses import replace

from fedctl.base import invocation
from fedctl.base.objects import Ref, dig
from fedctl.init.phases import Phase
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError, WaitTimeoutError
from fedctl.kube.watch import poll
from fedctl.manifests.control_plane import BOOTSTRAP_BINDING
from fedctl.manifests.member import GENERATOR
from fedctl.plane.access import tokens
from fedctl.plane.apply.run import Run

_POLICY_SECONDS = 20
_FORBIDDEN_ROLE = {
    "apiVersion": "rbac.authorization.k8s.io/v1",
    "kind": "ClusterRole",
    "metadata": {"name": "system:karmada:fedctl-trial:agent"},
    "rules": [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}],
}


def _withdraw_permissions(run: Run) -> None:
    for obj in run.blueprint.registration_rights:
        run.control_plane().delete(Ref.of(obj))


def _is_denied(generator: Cluster, run: Run) -> bool | None:
    try:
        generator.create(_FORBIDDEN_ROLE, dry_run=True)
    except ApiError as error:
        if "only an agent's rights" in error.message:
            return True
        raise
    # Permissions from an earlier run must not stay unguarded for as long as the wait lasts.
    _withdraw_permissions(run)
    return None


def _policy_holds(run: Run) -> bool:
    control_plane = run.control_plane().cluster
    # In system:masters the generator passes authorisation without any grant, and meets the policy alone.
    target = replace(control_plane.target, as_user=GENERATOR, as_groups=("system:masters",))
    with Cluster(target, control_plane.name, control_plane.cancel) as generator:
        try:
            return poll(
                generator,
                lambda: _is_denied(generator, run),
                timeout=_POLICY_SECONDS,
                what="the admission policy for tokens to take effect",
            )
        except WaitTimeoutError as error:
            if invocation.at_most(_POLICY_SECONDS) < _POLICY_SECONDS:
                # That is too soon to conclude that the API server enforces no policies.
                error.details.append(f"an API server may take {_POLICY_SECONDS} s to load a new policy")
                raise
            return False


def _delete_tokens(run: Run) -> None:
    """They would work again as soon as the setting is taken back."""
    if gate := run.control_plane_if_running():
        for token in tokens.list_tokens(gate.cluster):
            gate.delete(tokens.secret_ref(token.id))


def _publish(run: Run) -> None:
    """A binding's role cannot change, so one from karmadactl or an earlier fedctl is made anew."""
    gate, objects = run.control_plane_if_running(), run.blueprint.bootstrap
    role = dig(gate and gate.cluster.get(BOOTSTRAP_BINDING), "roleRef", "name")
    if gate and role not in (None, BOOTSTRAP_BINDING.name):
        gate.delete(BOOTSTRAP_BINDING)
    run.ensure_inside(objects)


def _open_registration(run: Run) -> None:
    blueprint, takes_tokens = run.blueprint, run.install.config.bootstrap_tokens
    try:
        run.ensure_inside(blueprint.registration_policy)
        run.ensure_inside([blueprint.filter_webhook])
        guarded = takes_tokens and (run.host.dry_run or _policy_holds(run))
    except ApiError as error:
        if error.status != 404:
            raise
        guarded = False
    if not takes_tokens:
        _delete_tokens(run)
        return
    if guarded:
        run.ensure_inside(blueprint.registration_rights)
        return
    _withdraw_permissions(run)
    run.reporter.warn(
        "the API server does not enforce ValidatingAdmissionPolicy (it needs Kubernetes 1.30 or later, and "
        "that plugin on), so a token would be an administrator's key. Tokens cannot register members; "
        "`fedctl invite`, `fedctl join` and `fedctl members apply` still can"
    )


def _converge(run: Run) -> None:
    _publish(run)
    _open_registration(run)


PHASE = Phase("cluster-info", _converge, needs=("rbac",))
