"""Settings that pass an API server's dry run, and with which a program would not run."""

import json

import pytest

from fedctl.base.errors import InputError
from fedctl.config.components import ADDONS, API_SERVER, COMPONENTS, ETCD, SCHEDULER, SIDECARS
from fedctl.config.load import fitness
from fedctl.config.load.init_file import as_file, gather
from fedctl.config.load.settings import parse_arguments, put
from fedctl.config.models.config import Config
from fedctl.config.models.member import Agent, Member
from fedctl.lifecycle.adopt import plan as adoption
from fedctl.manifests.arguments import arguments_of
from fedctl.manifests.member import agent_arguments
from fedctl.member.cluster.installed import Installed
from fedctl.member.cluster.record import Intent
from fedctl.member.join import agent_settings
from fedctl.plane.plan.request import Request
from tests.support.rendering import install_for, members_in

SERVER, STORE = "--karmada-apiserver-extra-args", "--etcd-extra-args"
PLACER, MANAGER = "--karmada-scheduler-extra-args", "--karmada-controller-manager-extra-args"
ISSUER = "--service-account-issuer=https://"
LOG, POLICY = "--audit-log-path=/var/log/audit/log", "--audit-policy-file=/etc/audit/policy.yaml"
POLICY_MOUNT = {"name": "policy", "mountPath": "/etc/audit", "configMap": {"name": "policy"}}
LOG_MOUNT = {"name": "log", "mountPath": "/var/log/audit/", "emptyDir": {}}

# The flag, a value that is refused, part of the message, and the value to which the message leads.
BY_FLAG = [
    (SERVER, "--secure-port=6443", "must be 5443", "--secure-port=5443"),
    (SERVER, "--bind_address=::1", "loopback", "--bind-address=$(POD_IP)"),
    (SERVER, "--anonymous-auth=false", "probes", "--anonymous-auth"),
    (SERVER, LOG, "pass --audit-log-path=- ", "--audit-log-path=-"),
    (SERVER, POLICY, "has no /etc/audit/policy.yaml", "--audit-policy-file="),
    (SERVER, "--oidc-ca-file=ca.pem", "has no ca.pem", "--oidc-ca-file=/etc/ssl/certs/ca-certificates.crt"),
    (SERVER, "--oidc-ca-file=/etc/karmada/pki/karmada.crt", "holds ca.crt", "--oidc-ca-file=/etc/karmada/pki/ca.crt"),
    (SERVER, "--authorization-mode=Node", "must include RBAC", "--authorization-mode=Node,RBAC"),
    (SERVER, "--authorization-mode=rbac", "did you mean 'RBAC'", "--authorization-mode=RBAC"),
    (SERVER, "--authorization-mode=RBAC,Webhook", "needs --authorization-webhook", "--authorization-mode=RBAC"),
    (SERVER, "--tls-min-version=1.2", "VersionTLS12", "--tls-min-version=VersionTLS12"),
    (SERVER, f"{ISSUER}a,{ISSUER}b,{ISSUER}a", "given twice", f"{ISSUER}a,{ISSUER}a,{ISSUER}b"),
    (SERVER, "--disable-admission-plugins=MutatingAdmissionWebhook", "webhook", "--disable-admission-plugins="),
    (
        SERVER,
        "--enable-admission-plugins=ServiceAccount",
        "pass --disable-admission-plugins=StorageObjectInUseProtection",
        "--enable-admission-plugins=ServiceAccount,--disable-admission-plugins=StorageObjectInUseProtection",
    ),
    (STORE, "--heartbeat-interval=500", "at least 5 times", "--heartbeat-interval=500,--election-timeout=2500"),
    (STORE, "--election-timeout=50001", "between 1 and 50000", "--election-timeout=50000"),
    (STORE, "--election-timeout=5s", "without a unit", "--election-timeout=5000"),
    (STORE, "--quota-backend-bytes=8Gi", "without a unit", "--quota-backend-bytes=8589934592"),
    (STORE, "--snapshot_count=1", "write --snapshot-count", "--snapshot-count=1"),
    (STORE, "--auto-compaction-mode=hourly", "periodic, revision", "--auto-compaction-mode=periodic"),
    (STORE, "--tls-min-version=VersionTLS12", "TLS1.2", "--tls-min-version=TLS1.2"),
    (STORE, "--tls-min-version=TLS1.3,--cipher-suites=A", "remove one", "--tls-min-version=TLS1.3"),
    (STORE, "--listen-metrics-urls=http://127.0.0.1:2381", "port 2381", "--listen-metrics-urls=http://[::]:2381"),
    (STORE, "--wal-dir=/wal", "read-only", "--wal-dir=/var/lib/karmada-etcd/wal"),
    (PLACER, "--health-probe-bind-address=:9", "port 10351", "--health-probe-bind-address=$(POD_IP):10351"),
    (PLACER, "--feature-gates=A=true,B", "'B' is not of the form", "--feature-gates=A=true,B=false"),
    (PLACER, "--v=debug", "whole number", "--v=4"),
    (PLACER, "--help", "exit", "--help=false"),
    (PLACER, "--leader-elect-retry-period=9s", "1.2 times", "--leader-elect-retry-period=8s"),
    (
        PLACER,
        "--leader-elect-renew-deadline=15s",
        "lease-duration (15s) must be longer",
        "--leader-elect-renew-deadline=15s,--leader-elect-lease-duration=16s",
    ),
    (MANAGER, "--cluster-monitor-period=0s", "above zero", "--cluster-monitor-period=0.5s"),
    (MANAGER, "--cluster-monitor-period=1d", "such as 30s", "--cluster-monitor-period=24h"),
    ("--resource-limits", "memory=512m", "such as 512Mi", "memory=512Mi"),
    ("--resource-limits", "memory=2048", "a bare number is bytes", "memory=2Gi"),
    ("--resource-limits", "memory=128Mi", "karmada-apiserver cannot start", "memory=1Gi"),
    ("--resource-limits", "cpu=2m", "karmada-apiserver cannot start", "cpu=1"),
    ("--resource-limits", "cpu=500M", "500m for half", "cpu=500m"),
    ("--resource-limits", "ephemeral-storage=1", "too little", "ephemeral-storage=2Gi"),
]  # fmt: skip


@pytest.fixture
def run(understood):
    def on_top_of(stored, *flags):
        return understood("init", *flags)[0].on_top_of(stored)

    return on_top_of


@pytest.fixture
def file_problems(home):
    def of(spec, **flags):
        (home / "k.json").write_text(json.dumps(as_file(spec)))
        return gather({path: [text] for path, text in flags.items()}, "k.json").wrong_values

    return of


def settings_with(component, arguments="", **section):
    put(settings := {}, component.setting, section | {"extraArgs": parse_arguments([arguments])})
    return settings


@pytest.mark.parametrize(("flag", "wrong", "message", "right"), BY_FLAG, ids=[row[1] for row in BY_FLAG])
def test_it_is_refused_by_its_flag_and_the_advised_value_is_taken(run, flag, wrong, message, right):
    with pytest.raises(InputError) as refusal:
        run({}, f"{flag}={wrong}")
    assert refusal.value.cause.startswith(f"{flag}: ")
    assert message in refusal.value.cause
    assert run({}, f"{flag}={right}") != Config()


def test_no_cluster_is_needed_to_hear_of_it(cli):
    result = cli("init", "--resource-limits=memory=1m")
    assert (result.code, "--resource-limits: 1m is too little" in result.err) == (2, True)


@pytest.mark.parametrize(
    ("component", "section", "message"),
    [
        (SCHEDULER, {"resources": {"limits": {"memory": "256m"}}}, "limits.memory: 256m is too little"),
        (SCHEDULER, {"resources": {"requests": {"cpu": "1Gi"}}}, "requests.cpu: 1Gi is more CPUs"),
        (SCHEDULER, {"env": [{"name": "GOMEMLIMIT", "value": "900Mi"}]}, "env[0]: Go programs take"),
        (SCHEDULER, {"arguments": "--a=" + "é" * 2**16}, "extraArgs: --a: Linux limits this"),
        (SCHEDULER, {"nodeSelector": {"kubernetes.io/os": "Linux"}}, "only on linux"),
        (SCHEDULER, {"securityContext": {"runAsUser": 0, "runAsNonRoot": True}}, "runAsUser is 0"),
        (SCHEDULER, {"extraMounts": [POLICY_MOUNT | {"mountPath": "/bin"}]}, "hide the binary"),
        (API_SERVER, {"arguments": LOG, "extraMounts": [LOG_MOUNT | {"readOnly": True}]}, "read-only"),
        (
            API_SERVER,
            {"arguments": POLICY, "extraMounts": [POLICY_MOUNT | {"mountPath": "/etc/a"}]},
            "has no",
        ),
        (API_SERVER, {"arguments": "--authentication-config=/run/a,--oidc-client-id=a"}, "--oidc-*"),
        (API_SERVER, {"arguments": "--authorization-config=/run/a,--authorization-mode=RBAC"}, "remove one"),
        (ETCD, {"securityContext": {"runAsNonRoot": True}}, "etcd on a hostPath runs as root"),
        (ETCD, {"env": [{"name": "ETCD_SNAPSHOT_COUNT", "value": "9"}]}, "both ETCD_SNAPSHOT_COUNT and"),
        (
            ETCD,
            {"nodeSelector": {"disk": "a"}, "nodeSelectorLabels": {"disk": "b"}},
            "disk=b and also disk=a",
        ),
    ],
)
def test_a_file_is_refused_by_line_and_the_same_stored_settings_go_on(
    file_problems, run, component, section, message
):
    settings = settings_with(component, **section)
    (problem,) = file_problems(settings)
    assert problem.startswith(f"k.json, line 1: spec.{component.setting}.")
    assert message in problem
    assert run(settings, "--port=31000").components.api_server.node_port == 31000


def in_pod(**spec):
    return {"spec": {"template": {"spec": spec}}}


def in_container(**fields):
    return in_pod(containers=[{"name": API_SERVER.name, **fields}])


@pytest.mark.parametrize(
    ("arguments", "section"),
    [
        (f"{LOG},{POLICY}", {"extraMounts": [LOG_MOUNT, POLICY_MOUNT]}),
        (f"{LOG},{POLICY}", {"patch": in_container(volumeMounts=[])}),
        (POLICY, {"annotations": {"vault.example.com/inject": "true"}}),
        (POLICY, {"image": "reg.test/own:1"}),
        (LOG, {"securityContext": {"readOnlyRootFilesystem": False}}),
        ("--anonymous-auth=false", {"patch": in_container(startupProbe=None)}),
        ("--audit-policy-file=$(WHERE),--secure-port=$(PORT),--v=$(LEVEL)", {}),
        ("--runtime-config=api/all=true,--v=x,--v=2", {}),
    ],
)
def test_what_may_work_is_taken(file_problems, arguments, section):
    assert file_problems(settings_with(API_SERVER, arguments, **section)) == []


def test_flags_are_judged_together_with_the_stored_settings(run):
    patient = settings_with(ETCD, "--election-timeout=5000")
    assert len(run(patient, f"{STORE}=--heartbeat-interval=1000").etcd.local.extra_args) == 2
    hungry = settings_with(SCHEDULER, resources={"requests": {"memory": "3Gi"}})
    with pytest.raises(InputError, match=r"--resource-limits: 2Gi is below .* karmada-scheduler; use 3Gi"):
        run(hungry, "--resource-limits=memory=2Gi")
    assert run(hungry, "--resource-limits=memory=3Gi").resource_limits == {"memory": "3Gi"}


def test_a_tight_memory_limit_gets_a_warning(understood):
    (warning,) = understood("init", "--resource-limits=memory=256Mi")[0].warnings
    assert warning.startswith("karmada-apiserver is likely to be killed")
    assert not understood("init", "--resource-limits=memory=1Gi")[0].warnings


def test_a_components_own_limit_takes_it_out_of_the_shared_one(run):
    own = settings_with(API_SERVER, resources={"limits": {"memory": "2Gi"}})
    assert run(own, "--resource-limits=memory=100Mi").resource_limits == {"memory": "100Mi"}


def test_flags_are_judged_together_with_the_file(file_problems):
    path = f"{ETCD.setting}.extraArgs"
    assert (
        file_problems(settings_with(ETCD, "--heartbeat-interval=500"), **{path: "--election-timeout=5000"})
        == []
    )
    (problem,) = file_problems({}, **{path: "--heartbeat-interval=500"})
    assert problem.startswith(f"{STORE}: ")


def test_enabling_an_add_on_judges_the_settings_that_were_stored_for_it():
    stored = {"addons": {"karmadaSearch": {"resources": {"requests": {"cpu": 2}, "limits": {"cpu": 1}}}}}
    with pytest.raises(InputError, match=r"karmadaSearch\.resources\.limits: the request is above"):
        Request({"addons": {"karmadaSearch": {"enabled": True}}}, Config(), []).on_top_of(stored)


def test_an_adoption_judges_what_karmadactls_pods_had():
    found = settings_with(API_SERVER, LOG)
    with pytest.raises(InputError, match="pass --audit-log-path=- "):
        Request({}, Config(), [], scope=adoption.SCOPE).on_top_of(found)
    advised = settings_with(API_SERVER, "--audit-log-path=-")
    assert Request(advised, Config(), [], scope=adoption.SCOPE).on_top_of(found).explicit() == advised


def test_a_file_for_authorization_replaces_fedctls_mode(run):
    config = run(
        settings_with(API_SERVER, extraMounts=[POLICY_MOUNT]), f"{SERVER}=--authorization-config=/etc/audit/a"
    )
    assert "authorization-mode" not in arguments_of(API_SERVER, install_for(config))


def as_entries(arguments):
    return [{"name": name, "value": value} for name, value in arguments.items()]


def test_fedctls_own_arguments_pass_the_rules():
    addons = {"karmadaSchedulerEstimator": {"clusters": ["east"]}}
    addons |= {addon.setting.partition(".")[2]: {"enabled": True} for addon in ADDONS[:3]}
    install = install_for(Config.model_validate(settings := {"addons": addons}))
    assert len(install.config.running) == len(COMPONENTS) + len(ADDONS)
    for component in install.config.running:
        own = arguments_of(component, install)
        # Behind its sidecar, it listens where no user may put it.
        for name in ("bind-address", "secure-port") if component in SIDECARS else ():
            del own[name]
        put(settings, f"{component.setting}.extraArgs", as_entries(own))
    assert list(fitness.of_control_plane(Config.model_validate(settings))) == []
    own = agent_arguments(Member(name="east"), {"apiEndpoint": "https://east.test"})
    assert list(fitness.of_agent(Agent.model_validate({"extraArgs": as_entries(own)}))) == []


def test_each_of_etcds_arguments_shuts_out_its_variable():
    names = [f"ETCD_{name.upper().replace('-', '_')}" for name in arguments_of(ETCD, install_for(Config()))]
    env = [{"name": name, "value": "1"} for name in (*names, "ETCD_LOG_LEVEL")]
    faults = fitness.of_control_plane(Config.model_validate(settings_with(ETCD, env=env)))
    assert [at[-1] for at, _ in faults] == list(range(len(names)))


def registered(stored, asked):
    installed = Installed("karmada-system", None, None, {"settings.json": json.dumps(stored)})
    return agent_settings.explicit_settings(Agent.model_validate(asked), installed, Intent())


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"resources": {"limits": {"memory": "512m"}}}, "--resource-limits: 512m is too little"),
        ({"resources": {"limits": {"gpu": "1"}}}, "--resource-limits: this is not cpu, memory"),
        ({"resources": {"limits": {"cpu": "1"}}}, "--resource-limits: the request is above the limit"),
        ({"imagePullSecrets": ["a", "a"]}, "--image-pull-secrets: a is given twice"),
        ({"proxy": {"httpsProxy": "localhost:3128"}}, "--agent-https-proxy: in a Pod, a loopback address"),
        ({"extraArgs": parse_arguments(["--health-probe-bind-address=0"])}, "extra-args: --health-probe"),
    ],
)
def test_registers_flags_meet_the_rules_of_a_fleet_file(asked, message):
    stored = {"resources": {"requests": {"cpu": "2"}}}
    with pytest.raises(InputError, match=message):
        registered(stored, asked)
    assert registered(asked, {"replicas": 2}).replicas == 2


def test_an_agent_cannot_be_given_another_name(home):
    agent = {"extraArgs": parse_arguments(["--cluster-name=west"])}
    entry = {"name": "east", "context": "east", "mode": "Pull", "agent": agent}
    (home / "f.json").write_text(
        json.dumps({"apiVersion": "fedctl.io/v1alpha1", "kind": "Fleet", "members": [entry]})
    )
    with pytest.raises(InputError, match=r"agent\.extraArgs: --cluster-name: .* only for east"):
        members_in("f.json")
    with pytest.raises(InputError, match=r"--karmada-agent-extra-args: --cluster-name: .* only for east"):
        agent_settings.effective(Member(name="east"), Agent.model_validate(agent), {"settings": {}})
