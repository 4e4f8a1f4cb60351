"""Settings of a component that have the right shape and that an API server refuses, with what fedctl says."""

from tests.support.generated_settings import REQUIRED


def _node(**term):
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term] if term else []}}}}


def _pod(**term):
    return {"affinity": {"podAntiAffinity": {REQUIRED: [{"topologyKey": "zone", **term}]}}}


def _asks(operator, *values):
    return [{"key": "disk", "operator": operator, "values": list(values)}]


def _resources(**amounts):
    return {"resources": amounts}


UNFIT = {
    "limits.memory: the request is above": _resources(requests={"memory": "1Gi"}, limits={"memory": "1G"}),
    "limits.gpu: this is not cpu, memory": _resources(limits={"gpu": 1}),
    "requests.a.test/gpu: this resource needs a limit": _resources(requests={"a.test/gpu": 1}),
    "limits.a.test/gpu: this must be a whole number": _resources(limits={"a.test/gpu": "500m"}),
    "a whole number of pages": _resources(limits={"hugepages-2Mi": "3Mi", "cpu": 1}),
    "huge pages need cpu or memory": _resources(limits={"hugepages-2Mi": "4Mi"}),
    "nodeSelectorTerms: this needs at least one term": _node(),
    "matchExpressions[0]: the operator In needs values": _node(matchExpressions=_asks("In")),
    "the operator Exists takes no values": _node(matchExpressions=_asks("Exists", "a")),
    "the operator Gt is for a node's label, and takes one": _node(matchExpressions=_asks("Gt", 1, 2)),
    "matchFields[0]: this takes the key metadata.name": _node(matchFields=_asks("In", "a")),
    "values[0]: 'a b' is not a label value": _node(matchExpressions=_asks("In", "a b")),
    "values[0]: ' a' has white space": _pod(labelSelector={"matchExpressions": _asks("In", " a")}),
    "the operator Lt is for a node's label": _pod(namespaceSelector={"matchExpressions": _asks("Lt", 1)}),
    "namespaces[0]: 'a.b' is not a name": _pod(namespaces=["a.b"]),
    "need a labelSelector": _pod(matchLabelKeys=["a"]),
    "a is in the labelSelector or in": _pod(labelSelector={}, matchLabelKeys=["a"], mismatchLabelKeys=["a"]),
    "runAsUser: an ID lies between": {"securityContext": {"runAsUser": 2**31}},
    "supplementalGroups: an ID lies between": {"securityContext": {"supplementalGroups": [-1]}},
    "'always' is not one of OnRootMismatch, Always": {"securityContext": {"fsGroupChangePolicy": "always"}},
    "privileged: this needs `allowPrivilegeEscalation: true`": {"securityContext": {"privileged": True}},
    "annotations: together they are larger": {"annotations": {"a": "é" * 2**17}},
    "subPath: this must be a relative path": {
        "extraMounts": [{"name": "a", "mountPath": "/a", "subPath": "../b", "emptyDir": {}}]
    },
}
