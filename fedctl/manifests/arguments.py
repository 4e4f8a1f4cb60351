"""Each component's command line."""

import posixpath
import re
from collections.abc import Callable, Iterable, Mapping
from itertools import groupby

from fedctl.cert import storage_keys
from fedctl.cert.pki import etcd_hosts, etcd_service_hosts
from fedctl.cert.supplied import EXTERNAL_ETCD_CA, EXTERNAL_ETCD_CLIENT
from fedctl.config import components, container_paths, evictions
from fedctl.config.components import Component
from fedctl.config.extra_args import canonical, is_repeatable
from fedctl.config.models.pod import Argument
from fedctl.manifests import api_server_files, member_filter
from fedctl.manifests.install import Install

PKI = container_paths.PKI
CONFIG_DIRECTORY = container_paths.CONFIG_DIRECTORY
CONFIG_FILE = container_paths.CONFIG_FILE
ETCD_DATA = container_paths.ETCD_DATA
_KUBECONFIG = f"{CONFIG_DIRECTORY}/{CONFIG_FILE}"
DRAINING_SECONDS = 8
"""For how long one of several Pods serves on while it stops, so that its Service can turn to the others."""
_SERVICE_RANGE = "10.96.0.0/12"

Arguments = dict[str, str | None]


def peer_url(install: Install, member: str) -> str:
    return f"https://{member}.{install.service_host(components.ETCD)}:2380"


def _etcd(install: Install) -> Arguments:
    members = components.etcd_members(install.replicas_in_template(components.ETCD))
    own_host = f"$(POD_NAME).{install.service_host(components.ETCD)}"
    return {
        "name": "$(POD_NAME)",
        "data-dir": ETCD_DATA,
        # Go listens on both IP families at 0.0.0.0, and on loopback, where a port-forward arrives.
        "listen-client-urls": "https://0.0.0.0:2379",
        "listen-peer-urls": "https://0.0.0.0:2380",
        "listen-metrics-urls": f"http://0.0.0.0:{components.ETCD.health.port}",
        "advertise-client-urls": f"https://{own_host}:2379",
        "initial-advertise-peer-urls": peer_url(install, "$(POD_NAME)"),
        "initial-cluster": ",".join(f"{name}={peer_url(install, name)}" for name in members),
        "initial-cluster-state": "new",
        "initial-cluster-token": install.state.install_id,
        "client-cert-auth": "true",
        "trusted-ca-file": f"{PKI}/etcd-ca.crt",
        "cert-file": f"{PKI}/etcd-server.crt",
        "key-file": f"{PKI}/etcd-server.key",
        "peer-client-cert-auth": "true",
        "peer-trusted-ca-file": f"{PKI}/etcd-ca.crt",
        "peer-cert-file": f"{PKI}/etcd-peer.crt",
        "peer-key-file": f"{PKI}/etcd-peer.key",
        "snapshot-count": "10000",
    }


def storage_arguments(install: Install, client: str) -> Arguments:
    external = install.config.etcd.external
    if external.endpoints:
        servers, authority, client = list(external.endpoints), EXTERNAL_ETCD_CA, EXTERNAL_ETCD_CLIENT
    else:
        hosts = etcd_hosts(install.config, install.namespace, install.state.domain)
        if len(hosts) == 1:
            # DNS caches would give a replaced Pod's address for up to 30 s.
            hosts = etcd_service_hosts(install.state, install.namespace) or hosts
        servers, authority = [f"https://{host}:2379" for host in hosts], "etcd-ca"
    files = {
        "etcd-cafile": f"{authority}.crt",
        "etcd-certfile": f"{client}.crt",
        "etcd-keyfile": f"{client}.key",
    }
    arguments: Arguments = {"etcd-servers": ",".join(servers)}
    arguments |= {flag: f"{PKI}/{file}" for flag, file in files.items() if file in install.pki}
    return arguments | ({"etcd-prefix": as_text(external.key_prefix)} if external.key_prefix else {})


def _serving(component: Component, leaf: str) -> Arguments:
    return {
        "secure-port": str(component.health.port),
        "tls-cert-file": f"{PKI}/{leaf}.crt",
        "tls-private-key-file": f"{PKI}/{leaf}.key",
        "tls-min-version": "VersionTLS13",
    }


def _delegating() -> Arguments:
    return dict.fromkeys(("kubeconfig", "authentication-kubeconfig", "authorization-kubeconfig"), _KUBECONFIG)


def _authorization(install: Install) -> Arguments:
    """The API server refuses a mode beside a file that configures the same."""
    extra = install.config.components.api_server.extra_args
    has_file = any(canonical(entry.name) == "authorization-config" and entry.value for entry in extra)
    return {} if has_file else {"authorization-mode": "Node,RBAC"}


def _api_server(install: Install) -> Arguments:
    delay = DRAINING_SECONDS if install.state.defaults >= 4 else 3
    return {
        **storage_arguments(install, "etcd-client"),
        **_serving(components.API_SERVER, "apiserver"),
        "client-ca-file": f"{PKI}/ca.crt",
        **_authorization(install),
        "enable-bootstrap-token-auth": str(install.config.bootstrap_tokens).lower(),
        # Objects here are templates for members: no Pod runs, so nothing may be added or demanded for one.
        "allow-privileged": "true",
        "disable-admission-plugins": "StorageObjectInUseProtection,ServiceAccount",
        "service-cluster-ip-range": _SERVICE_RANGE,
        "service-account-issuer": f"https://kubernetes.default.svc.{install.state.domain}",
        "service-account-key-file": f"{PKI}/sa.pub",
        "service-account-signing-key-file": f"{PKI}/sa.key",
        "proxy-client-cert-file": f"{PKI}/front-proxy-client.crt",
        "proxy-client-key-file": f"{PKI}/front-proxy-client.key",
        "requestheader-client-ca-file": f"{PKI}/front-proxy-ca.crt",
        "requestheader-allowed-names": "front-proxy-client",
        "requestheader-extra-headers-prefix": "X-Remote-Extra-",
        "requestheader-group-headers": "X-Remote-Group",
        "requestheader-username-headers": "X-Remote-User",
        # Without it, open watches hold a stopping Pod until it is killed.
        "shutdown-send-retry-after": "true",
        # No Pod here needs the `kubernetes` Endpoints, and keeping them would tie the range above to IPv4 hosts.
        "endpoint-reconciler-type": "none",
        **{flag: f"{CONFIG_DIRECTORY}/{flag}" for flag in api_server_files.by_flag(install.config)},
        **({"audit-log-path": "-"} if install.config.audit.is_on else {}),
        **(
            {"encryption-provider-config": f"{PKI}/{storage_keys.FILE}"}
            if storage_keys.FILE in install.pki
            else {}
        ),
        **(
            {"shutdown-delay-duration": f"{delay}s"}
            if install.config.components.api_server.replicas > 1
            else {}
        ),
    }


def _aggregated_api_server(install: Install) -> Arguments:
    return {
        **_delegating(),
        **storage_arguments(install, "aggregated-apiserver-etcd-client"),
        **_serving(components.AGGREGATED_API_SERVER, "aggregated-apiserver"),
    }


def _kube_controller_manager(install: Install) -> Arguments:
    return {
        **_delegating(),
        # Never a workload controller: a Deployment here must not get ReplicaSets and Pods.
        "controllers": "namespace,garbagecollector,serviceaccount-token,ttl-after-finished,bootstrapsigner,"
        "tokencleaner,csrcleaner,csrsigning,clusterrole-aggregation",
        "cluster-name": "karmada-apiserver",
        "client-ca-file": f"{PKI}/ca.crt",
        "root-ca-file": f"{PKI}/ca.crt",
        "cluster-signing-cert-file": f"{PKI}/ca.crt",
        "cluster-signing-key-file": f"{PKI}/ca.key",
        "service-account-private-key-file": f"{PKI}/sa.key",
        "use-service-account-credentials": "true",
        "leader-elect": "true",
        # Its built-in role allows the Lease only by name, which holds in any namespace.
        "leader-elect-resource-namespace": install.namespace,
    }


def _controller(component: Component, install: Install) -> Arguments:
    return {
        "kubeconfig": _KUBECONFIG,
        "metrics-bind-address": ":8080",
        "health-probe-bind-address": f":{component.health.port}",
        "leader-elect": "true",
        "leader-elect-resource-namespace": install.namespace,
    }


def _controller_manager(install: Install) -> Arguments:
    # All its controllers share one limit. At Karmada's 40 requests a second, each new member takes half a second.
    for_fleets = {"kube-api-qps": "200", "kube-api-burst": "300", "concurrent-cluster-syncs": "100"}
    # A new member is requeued several times, and past a burst of 100 only ten requeues a second go through.
    for_fleets["rate-limiter-bucket-size"] = "1000"
    own = for_fleets if install.state.defaults >= 2 else {}
    return _controller(components.CONTROLLER_MANAGER, install) | own


def _estimator_client(install: Install, leaf: str) -> Arguments:
    return {
        "scheduler-estimator-service-namespace": install.namespace,
        "scheduler-estimator-ca-file": f"{PKI}/estimator-ca.crt",
        "scheduler-estimator-cert-file": f"{PKI}/{leaf}.crt",
        "scheduler-estimator-key-file": f"{PKI}/{leaf}.key",
    }


def _scheduler(install: Install) -> Arguments:
    estimating = {
        "enable-scheduler-estimator": "true",
        **_estimator_client(install, "scheduler-estimator-client"),
    }
    return _controller(components.SCHEDULER, install) | (estimating if install.config.estimated else {})


def _descheduler(install: Install) -> Arguments:
    return _controller(components.DESCHEDULER, install) | _estimator_client(
        install, "descheduler-estimator-client"
    )


def _search(install: Install) -> Arguments:
    return (
        _delegating()
        | storage_arguments(install, "search-etcd-client")
        | _serving(components.SEARCH, "search")
    )


def _metrics_adapter(install: Install) -> Arguments:
    return {
        **_delegating(),
        **_serving(components.METRICS_ADAPTER, "metrics-adapter"),
        "metrics-bind-address": ":8080",
    }


def _estimator(component: Component) -> Arguments:
    return {
        "kubeconfig": f"{PKI}/{components.estimator_kubeconfig(component.member)}",
        "cluster-name": component.member,
        "grpc-client-ca-file": f"{PKI}/estimator-ca.crt",
        "grpc-auth-cert-file": f"{PKI}/estimator-of-{component.member}.crt",
        "grpc-auth-key-file": f"{PKI}/estimator-of-{component.member}.key",
        "metrics-bind-address": ":8080",
        "health-probe-bind-address": f":{component.health.port}",
    }


def _webhook(install: Install) -> Arguments:
    return {
        "kubeconfig": _KUBECONFIG,
        "secure-port": str(components.WEBHOOK.health.port),
        "cert-dir": PKI,
        "tls-cert-file-name": "webhook.crt",
        "tls-private-key-file-name": "webhook.key",
        "metrics-bind-address": ":8080",
    }


_DEFAULTS: dict[Component, Callable[[Install], Arguments]] = {
    components.ETCD: _etcd,
    components.API_SERVER: _api_server,
    components.AGGREGATED_API_SERVER: _aggregated_api_server,
    components.KUBE_CONTROLLER_MANAGER: _kube_controller_manager,
    components.SCHEDULER: _scheduler,
    components.CONTROLLER_MANAGER: _controller_manager,
    components.WEBHOOK: _webhook,
    components.DESCHEDULER: _descheduler,
    components.SEARCH: _search,
    components.METRICS_ADAPTER: _metrics_adapter,
}


_FOR_FAILOVER = {
    components.CONTROLLER_MANAGER: evictions.FOR_FAILOVER,
    components.WEBHOOK: {"allow-no-execute-taint-policy": "true"},
}


def as_text(value: str) -> str:
    """So that the kubelet's expansion gives `value` back. A single `$(POD_IP)` stays a reference, as with karmadactl.

    The kubelet halves each run of `$`, but copies an unknown `$(...)` as it is. Some versions garble a character
    beyond ASCII that follows a single `$`.
    """

    def escaped(pattern: str, text: str) -> str:
        return re.sub(pattern, lambda found: found[0] if found[0].startswith("$(") else found[0] * 2, text)

    dollars = r"\${2,}|\$(?=[^\x00-\x7f])"
    # No reference ends after the last bracket, and to look for one there would take quadratic time.
    head, bracket, tail = value.rpartition(")")
    return escaped(rf"{dollars}|\$\([^)]*\)", head + bracket) + escaped(dollars, tail)


class _Repeated(str):
    """The last value of a flag that is given several times. `command_line` writes them all."""

    values: list[str | None]


def _value_of(name: str, given: list[str | None]) -> str | None:
    values = [value and as_text(value) for value, _ in groupby(given)]
    if len(values) == 1 or not is_repeatable(name):
        return values[-1]
    repeated = _Repeated(values[-1] or "")
    repeated.values = values
    return repeated


def with_extra(defaults: Mapping[str, str | None], extra: Iterable[Argument]) -> Arguments:
    given: dict[str, list[str | None]] = {}
    for entry in extra:
        given.setdefault(entry.name, []).append(entry.value)
    return {**defaults, **{name: _value_of(name, values) for name, values in given.items()}}


def command_line(program: str, arguments: Arguments) -> list[str]:
    words = [program]
    for name, given in arguments.items():
        values = given.values if isinstance(given, _Repeated) else [given]
        words += (f"--{name}" if value is None else f"--{name}={value}" for value in values)
    return words


def arguments_of(component: Component, install: Install) -> Arguments:
    defaults = _estimator(component) if component.member else _DEFAULTS[component](install)
    # These go among the extra arguments, so that the user's own feature gates add to them.
    failover = _FOR_FAILOVER.get(component, {}) if install.config.failover == "automatic" else {}
    implied = [Argument(name=name, value=value) for name, value in failover.items()]
    chosen = with_extra(defaults, [*implied, *install.config.workload(component).extra_args])
    if component not in components.SIDECARS:
        return chosen
    # No stored argument may open a way around the filter.
    behind: Arguments = {"bind-address": "127.0.0.1", "secure-port": str(member_filter.UPSTREAM_PORT)}
    return behind | {name: value for name, value in chosen.items() if canonical(name) not in behind}


def storage_root(install: Install) -> str:
    """The key in etcd under which the API server keeps everything."""
    return posixpath.join("/", arguments_of(components.API_SERVER, install).get("etcd-prefix") or "registry")
