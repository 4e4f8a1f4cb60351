"""Config files, flags and fleet files made up at random: mostly sound, now and then just past an edge.

What goes to the API server as it is (a patch, a volume's source, `valueFrom`, a seccomp profile) is always sound, since
fedctl leaves that to the server's dry run.
"""

import pyrage

from fedctl.cert import issue, pem
from fedctl.config.components import ADDONS, COMPONENTS, ESTIMATOR, ETCD, MEMBER_FILTER
from fedctl.config.flags import FLAGS
from fedctl.config.load.settings import get, put, without
from tests.support.awkward_text import awkward_text

NAMESPACES = ("karmada-system", "no", "0x10", "1e3", "n" * 63)
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_SOURCES = (
    {"emptyDir": {}},
    {"secret": {"secretName": "own", "defaultMode": 0o400}},
    {"configMap": {"name": "own", "optional": True}},
    {"hostPath": {"path": "/srv/own"}},
    {"persistentVolumeClaim": {"claimName": "own"}},
)
_PATCHES = (
    {"spec": {"minReadySeconds": 3}},
    {"spec": {"template": {"spec": {"terminationGracePeriodSeconds": 60, "priorityClassName": None}}}},
    {"spec": {"template": {"spec": {"initContainers": [{"name": "first", "image": "busybox:1"}]}}}},
)

_RECIPIENT = str(pyrage.x25519.Identity.generate().to_public())
_A_CA = pem.certificate_text(issue.new_authority("login", issue.new_key()).certificate)


class Generator:
    def __init__(self, chance, doubt):
        """`doubt` is how likely each value is to be one that may be wrong."""
        self.chance, self.doubt = chance, doubt

    def pick(self, sound, doubtful=()):
        return self.chance.choice(doubtful if doubtful and self.chance.random() < self.doubt else sound)

    def some(self, share=0.4, /, **makers):
        return {key: make() for key, make in makers.items() if self.chance.random() < share}

    def several(self, make, least=1):
        return [make() for _ in range(self.pick(range(least, 3), [0]))]

    def distinct(self, choices):
        chosen = self.chance.sample(choices, self.chance.randint(1, 2))
        return self.pick([chosen], [chosen * 2])

    def text(self):
        return awkward_text(self.chance)

    def switch(self):
        return self.pick([True, False])

    def name(self):
        return self.pick(
            ["fast", "a.b-c", "no", "010", "1e3", f"{'a' * 63}.b"], ["A", "a_b", "a" * 254, self.text()]
        )

    def key(self):
        sound = ["disk", "y", "1", "A_b.c", "example.com/pool", f"example.com/{'k' * 63}", "patch", "env"]
        return self.pick(sound, ["a/b/c", "k" * 64, "app", "cluster", "Example.com/a", self.text()])

    def value(self):
        return self.pick(
            ["ssd", "", "no", "1.10", "010", "A_b", "v" * 63, 7, True], ["v" * 64, "-a", self.text()]
        )

    def labels(self):
        return dict(self.several(lambda: (self.key(), self.value())))

    def annotations(self):
        return dict(self.several(lambda: (self.key(), self.pick([self.text()], ["x" * 2**18]))))

    def image(self):
        sound = ["own", "reg.test:5000/a/b:v1", "[::1]:5000/a", f"reg.test/a@sha256:{'0' * 64}"]
        return self.pick(sound, ["Own:", "a b", self.text()])

    def registry(self):
        return self.pick(["reg.test", "reg.test:5000/a/b/"], ["https://reg.test", self.text()])

    def tag(self):
        return self.pick(["v1.35.2", "1.10", 7, "_"], ["-a", self.text()])

    def replicas(self):
        return self.pick([1, 2, "3", 100], [0, -1, 101, True])

    def user(self):
        return self.pick([0, 1000, 2**31 - 1], [-1, 2**31, 2**64])

    def argument(self):
        name = self.pick(["vmodule", "--own", "a-b.c", "name"], ["v", "a_b", "kubeconfig", self.text()])
        return {"name": name} | self.some(0.8, value=self.text)

    def resources(self):
        name = self.pick(["cpu", "memory", "ephemeral-storage"], ["gpu", "CPU", "storage", "example.com/gpu"])
        counts = [("100m", 1), (".5", "1."), ("1e3", "1k"), ("1n", "20000u")]
        small, large = self.pick(
            counts if name == "cpu" else [("1Mi", "1.5Gi"), (0, "1E"), ("1e3", "1e9")],
            [(2, "1999m"), ("1Gi", "1G"), (1, 0), ("-1", 1), ("1e-2", "1m")],
        )
        whole = self.pick(
            [{}, {"example.com/gpu": 2}, {"hugepages-2Mi": "4Mi", "memory": "8Ei"}],
            [{"example.com/gpu": "500m"}, {"hugepages-2Mi": "3Mi"}, {"hugepages-x": 1}, {"requests.a/b": 1}],
        )
        return self.some(0.7, requests=lambda: {name: small}, limits=lambda: {name: large} | whole)

    def toleration(self):
        return self.pick(
            [
                {"operator": "exists"},
                {"key": self.key(), "value": self.value(), "effect": "NoSchedule"},
                {
                    "key": self.key(),
                    "effect": "noexecute",
                    "tolerationSeconds": self.pick([0, -1, 60], [2**63]),
                },
            ],
            [{}, {"operator": "Exists", "value": "a"}, {"key": "a", "tolerationSeconds": 1}],
        )

    def requirement(self, *more):
        operator, values = self.pick(
            [("In", [self.value()]), ("NotIn", ["a", "b"]), ("Exists", []), ("doesnotexist", []), *more],
            [("In", []), ("Exists", ["a"]), ("Gt", [1, 2]), ("Lt", [1]), ("In", [" a"])],
        )
        return {"key": self.key(), "operator": operator, "values": values}

    def node_term(self):
        by_name = {"key": "metadata.name", "operator": "NotIn", "values": [self.name()]}
        return self.some(
            0.6,
            matchExpressions=lambda: self.several(lambda: self.requirement(("Gt", [4]))),
            matchFields=lambda: [self.pick([by_name], [self.requirement()])],
        )

    def selector(self):
        return self.some(matchLabels=self.labels, matchExpressions=lambda: self.several(self.requirement))

    def pod_term(self):
        selector = self.pick([{"labelSelector": self.selector()}], [{}])
        return {"topologyKey": self.key(), **selector} | self.some(
            namespaces=lambda: [self.pick(NAMESPACES, ["a.b", "A"])],
            namespaceSelector=self.selector,
            matchLabelKeys=lambda: [self.pick(["tenant"], ["disk", "tier"])],
            mismatchLabelKeys=lambda: ["tier"],
        )

    def wishes(self, field, make):
        return self.several(lambda: {"weight": self.pick([1, 100], [0, 101]), field: make()})

    def affinity(self):
        nodes = {
            REQUIRED: lambda: {"nodeSelectorTerms": self.several(self.node_term)},
            PREFERRED: lambda: self.wishes("preference", self.node_term),
        }
        pods = {
            REQUIRED: lambda: self.several(self.pod_term),
            PREFERRED: lambda: self.wishes("podAffinityTerm", self.pod_term),
        }
        return self.some(
            0.5,
            nodeAffinity=lambda: self.some(0.6, **nodes),
            podAffinity=lambda: self.some(0.6, **pods),
            podAntiAffinity=lambda: self.some(0.6, **pods),
        )

    def security(self):
        rights = self.pick(
            [{}, {"privileged": False}, {"privileged": True, "allowPrivilegeEscalation": True}],
            [{"privileged": True}],
        )
        return rights | self.some(
            runAsUser=self.user,
            runAsGroup=self.user,
            fsGroup=self.user,
            supplementalGroups=lambda: self.several(self.user),
            runAsNonRoot=lambda: self.pick([False], [True]),
            readOnlyRootFilesystem=self.switch,
            fsGroupChangePolicy=lambda: self.pick(["Always", "OnRootMismatch"], ["always", ""]),
            supplementalGroupsPolicy=lambda: self.pick(["Merge", "Strict"], ["Never"]),
            seLinuxChangePolicy=lambda: self.pick(["Recursive"], ["Never"]),
            procMount=lambda: self.pick(["Default"], ["Masked"]),
            sysctls=lambda: [{"name": "net.ipv4.tcp_syncookies", "value": "1"}],
            seLinuxOptions=lambda: {"level": "s0:c1"},
            seccompProfile=lambda: {"type": "Localhost", "localhostProfile": "own.json"},
            appArmorProfile=lambda: {"type": "RuntimeDefault"},
            capabilities=lambda: {"add": ["NET_BIND_SERVICE"]},
        )

    def variable(self):
        source = {"valueFrom": {"secretKeyRef": {"name": "own", "key": "a"}}}
        name = self.pick(["GOGC", "a.b-c", "_", "POD_IP", "NO_PROXY"], ["1A", self.text()])
        return {"name": name} | self.pick([{}, {"value": self.text()}, source], [source | {"value": "a"}])

    def mounts(self):
        return [
            {
                "name": self.pick([name], ["kubeconfig", "etcd-cert", "own", "A"]),
                "mountPath": self.pick(
                    [f"/{name}/{self.text()}"], ["/own", "/etc/kubeconfig", "/etc/karmada/pki", "a"]
                ),
                **self.pick(_SOURCES, [{}]),
                **self.some(
                    subPath=lambda: self.pick(["a/b", "..a", ""], ["/a", "a/../b"]), readOnly=self.switch
                ),
            }
            for name in self.distinct(["own", "no", "m" * 63])
        ]

    def proxy(self):
        def url():
            return self.pick(["proxy.test:3128", "socks5://me:pa$$word@[::1]:1"], ["ftp://a", self.text()])

        return self.some(0.7, httpProxy=url, httpsProxy=url, noProxy=lambda: ["10.0.0.0/8", self.text()])

    def pod(self):
        return self.some(
            image=self.image,
            replicas=self.replicas,
            extraArgs=lambda: self.several(self.argument),
            resources=self.resources,
            nodeSelector=self.labels,
            tolerations=lambda: self.several(self.toleration),
            env=lambda: self.several(self.variable),
            extraMounts=self.mounts,
        )

    def workload(self):
        return self.pod() | self.some(
            repository=lambda: self.pick(["reg.test:5000/own"], ["own:1"]),
            tag=self.tag,
            priorityClass=lambda: self.pick(["", self.name()]),
            affinity=self.affinity,
            securityContext=self.security,
            labels=self.labels,
            annotations=self.annotations,
            patch=lambda: self.pick(_PATCHES),
        )

    def etcd(self):
        if self.chance.random() < 0.2:
            endpoints = self.distinct(["https://etcd.test:2379", "https://[::1]:2379/"])
            return {"external": {"endpoints": endpoints} | self.some(0.7, keyPrefix=self.text)}
        mode = self.pick(["hostPath", "emptydir", "PVC"], ["disk"])
        storage = self.some(
            0.6,
            dataPath=lambda: self.pick(
                ["/srv/etcd/", "/srv/$(a) #é: [", "/..a"], ["/", "/a/../b", self.text()]
            ),
            nodeSelectorLabels=self.labels,
            pvcSize=lambda: self.pick(["1Gi", "0.5T", 2**30], ["0Gi", "5", "5GB"]),
        )
        replicas = self.replicas() if mode == "PVC" else self.pick([1], [3])
        chosen = {"storageMode": mode, "storageClassesName": self.name(), "replicas": replicas}
        return {"local": self.workload() | storage | chosen}

    def exposure(self):
        networking = self.some(
            0.6,
            namespace=lambda: self.pick(NAMESPACES, ["a.b", "n" * 64]),
            port=lambda: self.pick([30000, "32767"], [0, 65536]),
            serviceType=lambda: self.pick(["NodePort", "loadbalancer", "ClusterIP"], ["ExternalName"]),
            advertisePort=lambda: self.pick([1, 65535], [65536]),
            loadBalancerClass=self.key,
            ipFamilies=lambda: self.pick([self.distinct(["IPv4", "IPv6"])], [["IPv4", "ipv4"]]),
        )
        return {"networking": networking} | self.some(
            advertiseAddress=lambda: self.pick(
                ["192.0.2.1", "[2001:db8::1]", "Fed.test."], ["0.0.0.0", "a:1"]
            ),
            serviceAnnotations=self.annotations,
        )

    def pulling(self):
        return self.some(
            imagePullPolicy=lambda: self.pick(["always", "Never"], ["Sometimes"]),
            imagePullSecrets=lambda: self.distinct(["login", "no", "1.5"]),
        )

    def maintenance(self):
        def schedule():
            return self.pick(
                ["@daily", "*/5 1-3 ? jan,JUL mon-fri", " 0  2 * * 0"], ["0 0 L * *", "* * * * 7", "daily"]
            )

        backup = {
            "schedule": schedule(),
            "destination": self.pick(["s3://bucket/$(a) é", "PVC://own/"], ["/backups", "s3://me:pw@host"]),
            "recipients": [_RECIPIENT],
        } | self.some(0.7, keep=lambda: self.pick([1, "30"], [0]), credentialsSecret=self.name)
        return {"backup": backup} | self.some(
            0.7,
            drill=lambda: {"schedule": schedule(), "identitySecret": self.name()},
            defrag=lambda: {"schedule": schedule()},
            renewal=lambda: {"schedule": "@hourly", "within": self.pick(["2h"], ["1m"])},
            env=lambda: self.several(self.variable),
            resources=self.resources,
            nodeSelector=self.labels,
            tolerations=lambda: self.several(self.toleration),
            serviceAccountAnnotations=self.annotations,
        )

    def monitoring(self):
        return {"enabled": True} | self.some(
            0.7,
            prometheusOperator=lambda: False,
            labels=self.labels,
            schedule=lambda: "@hourly",
            docsURL=self.text,
        )

    def oidc(self):
        return {
            "issuerURL": self.pick(["https://login.test", "https://login.test/a/"], ["http://login.test"]),
            "clientID": self.pick(["karmada", 7], ["two words"]),
        } | self.some(
            0.6,
            certificateAuthority=lambda: self.pick([_A_CA], ["no certificate"]),
            usernameClaim=lambda: "email",
            usernamePrefix=lambda: self.pick(["-", "sso:"], ["system:"]),
            groupsClaim=lambda: "roles",
            groupsPrefix=lambda: "sso:",
            extraScopes=lambda: self.distinct(["email", "groups"]),
        )

    def audit(self):
        def policy():
            rule = {"level": self.pick(["Metadata", "none"], ["All"]), "users": [self.text()]}
            return {"rules": [rule], "omitStages": ["RequestReceived"], "omitManagedFields": True}

        return self.some(0.6, enabled=lambda: self.pick([True, False]), policy=policy)

    def spec(self):
        spec = self.some(
            0.6,
            profile=lambda: self.pick(["default", "HA"], ["large"]),
            failover=lambda: self.pick(["manual", "automatic"], ["sometimes"]),
            encryptSecrets=lambda: self.pick([True, False], ["perhaps"]),
            bootstrapTokens=lambda: self.pick([True, False]),
            revocableAdmin=lambda: self.pick([True, False]),
            oidc=self.oidc,
            audit=self.audit,
            proxy=self.proxy,
            resourceLimits=lambda: self.pick([{"cpu": "1k", "memory": "2Gi"}], [{"gpu": "1"}, {"cpu": "1m"}]),
            karmadaVersion=lambda: self.pick(["v1.18", "1.18.0-rc.1"], ["v2.0.0"]),
            hostCluster=lambda: {"domain": self.pick(["cluster.local", "Corp.test."], ["a..b"])},
            certificates=lambda: self.some(
                0.6,
                externalDNS=lambda: self.distinct(["fed.test", "*.fed.test", "192.0.2.2"]),
                externalIP=lambda: self.distinct(["192.0.2.3", "2001:DB8::3"]),
                validityPeriod=lambda: self.pick(["1m", "365d", "73000d"], ["59s", "1y"]),
                keyAlgorithm=lambda: self.pick(["ecdsa-p256"], ["DSA"]),
            ),
            images=lambda: (
                self.pulling()
                | self.some(
                    kubeImageMirrorCountry=lambda: self.pick(["cn", "global"], ["xx"]),
                    kubeImageRegistry=self.registry,
                    karmadaImageRegistry=self.registry,
                    nginxImageRegistry=self.registry,
                    kubeImageTag=self.tag,
                    privateRegistry=lambda: {"registry": self.registry()},
                    helperImage=self.image,
                )
            ),
        )
        spec["etcd"] = self.etcd()
        for component in (*COMPONENTS, *ADDONS):
            if component is not ETCD and self.chance.random() < 0.5:
                members = {"clusters": [self.pick(["east", "1", "m" * 35], ["m" * 36, "a.b"])]}
                running = (
                    members if component is ESTIMATOR else {"enabled": True} if component.is_addon else {}
                )
                put(spec, component.setting, self.workload() | running)
        if self.chance.random() < 0.3:
            put(spec, MEMBER_FILTER.setting, {"image": self.image()})
        if self.chance.random() < 0.3:
            spec["maintenance"] = self.maintenance()
            put(spec, "addons.monitoring", self.monitoring())
            put(spec, "images.fedctlImage", self.image())
        server = "components.karmadaAPIServer"
        put(spec, server, (get(spec, server) or {}) | self.exposure())
        return spec

    def config_and_flags(self):
        """A file's `spec`, and by path the texts of the flags into which some of its settings have moved."""
        spec, share = self.spec(), self.pick([0, 0.5, 1])
        moved = [path for path in FLAGS if get(spec, path) is not None and self.chance.random() < share]
        return without(spec, moved), {path: _as_flag(get(spec, path)) for path in moved}

    def member(self, name):
        agent = self.pod() | self.pulling()
        agent |= self.some(
            namespace=lambda: self.pick(NAMESPACES, ["A"]),
            privateImageRegistry=self.registry,
            certRotation=self.switch,
            certExpirationSeconds=lambda: self.pick([600, 2**31 - 1], [599, 2**31]),
            proxy=self.proxy,
        )
        return {"name": name, "mode": "pull", "context": name, "agent": agent} | self.some(
            endpoint=lambda: self.pick(
                ["192.0.2.4:6443", "https://k8s.test/a$$b"], ["http://a", self.text()]
            ),
            clusterNamespace=lambda: self.pick(NAMESPACES, ["kube-own"]),
            provider=self.value,
            region=self.value,
            zones=lambda: self.several(self.value),
            labels=self.labels,
            taints=lambda: self.distinct(["a=b:NoSchedule", {"key": "a", "effect": "NoExecute"}]),
        )

    def fleet(self):
        shared = without(self.member("any"), ["name", "context", "endpoint"])
        members = [self.member(name) for name in self.distinct(["east", "1", "m" * 48])]
        head = {"apiVersion": "fedctl.io/v1alpha1", "kind": "Fleet"}
        return head | self.some(defaults=lambda: shared) | {"members": members}


def _as_flag(value):
    if isinstance(value, dict):
        return [f"{key}={text}" for key, text in value.items()]
    return [_as_word(entry) for entry in value] if isinstance(value, list) else [str(value)]


def _as_word(entry):
    if not isinstance(entry, dict):
        return entry
    return f"--{entry['name'].removeprefix('--')}" + (f"={entry['value']}" if "value" in entry else "")
