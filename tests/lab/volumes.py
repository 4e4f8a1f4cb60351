"""The StorageClass `local` and its volumes, and two kinds of storage that some hosts have."""

CLASS_NAME = "local"
PATHS = {f"local-{number}": f"/var/lib/volumes/{number}" for number in range(1, 13)}
UNSEEN_BY_THE_KUBELET = "/var/lib/unseen-by-the-kubelet"


def objects(nodes, *, is_default):
    annotations = {"storageclass.kubernetes.io/is-default-class": "true"} if is_default else {}
    storage_class = {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": CLASS_NAME, "annotations": annotations},
        "provisioner": "kubernetes.io/no-provisioner",
        "volumeBindingMode": "WaitForFirstConsumer",
    }
    return [storage_class, *(volume(name, path, node.name) for name, (node, path) in places(nodes).items())]


def places(nodes):
    """Each volume's node and directory, by its name."""
    return {
        f"{name}-on-{node.number}" if node.number else name: (node, path)
        for node in nodes
        for name, path in PATHS.items()
    }


def volume(name, path, node_name):
    on_node = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node_name]}
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name},
        "spec": {
            "storageClassName": CLASS_NAME,
            "capacity": {"storage": "20Gi"},
            "accessModes": ["ReadWriteOnce"],
            "local": {"path": path},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [on_node]}]}},
        },
    }


def ignoring_fs_group(name, node_name):
    """A StorageClass of that name with one volume. Like a CSI volume without a file system type, it stays root's."""
    (storage_class,), own = objects([], is_default=False), volume(name, "", node_name)
    del own["spec"]["local"]
    directory = {"path": f"/var/lib/volumes/{name}", "type": "DirectoryOrCreate"}
    own["spec"] |= {"storageClassName": name, "hostPath": directory}
    return [storage_class | {"metadata": {"name": name}}, own]


def recycle(cluster):
    """Go by the PVCs, not by the phase Released, which follows a PVC's deletion only later."""
    reachable = places(cluster.running_nodes)
    bound = {
        item["metadata"]["name"]: item["spec"]["claimRef"].get("uid")
        for item in cluster.get("persistentvolumes")["items"]
        if item["metadata"]["name"] in reachable and "claimRef" in item["spec"]
    }
    claims = {item["metadata"]["uid"] for item in cluster.get("pvc", "--all-namespaces")["items"]}
    released = [name for name, claim in bound.items() if claim and claim not in claims]
    for name in released:
        node, path = reachable[name]
        node.on_node("sh", "-c", 'rm -rf "$0" && mkdir "$0"', path)
        cluster.kubectl("patch", "persistentvolume", name, "--type=merge", '-p={"spec":{"claimRef":null}}')
    return released
