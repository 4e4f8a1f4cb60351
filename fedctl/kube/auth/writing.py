"""A kubeconfig that means the same as a Target."""

from fedctl.base.documents import dump_yaml
from fedctl.base.objects import Obj, encode
from fedctl.kube.auth.target import Plugin, Target


def _given(fields: Obj) -> Obj:
    return {key: value for key, value in fields.items() if value}


def _exec(plugin: Plugin) -> Obj:
    return _given(
        {
            "apiVersion": plugin.api_version,
            "command": plugin.command,
            "args": list(plugin.args),
            "env": [{"name": name, "value": value} for name, value in plugin.env],
            "interactiveMode": plugin.interactive_mode,
            "installHint": plugin.install_hint,
            "provideClusterInfo": plugin.provide_cluster_info,
        }
    )


def _user(target: Target) -> Obj:
    return _given(
        {
            "client-certificate-data": encode(target.cert_pem or ""),
            "client-key-data": encode(target.key_pem or ""),
            "token": target.token or target.oidc_token,
            "tokenFile": target.token_file,
            "username": target.username,
            "password": target.password,
            "exec": target.plugin and _exec(target.plugin),
            "as": target.as_user,
            "as-groups": list(target.as_groups),
            "as-uid": target.as_uid,
            "as-user-extra": {
                key: [value for other, value in target.as_extra if other == key] for key, _ in target.as_extra
            },
        }
    )


def kubeconfig_of(target: Target, name: str) -> str:
    """Its cluster, user and context all have that name."""
    for_plugin = target.plugin and target.plugin.cluster_config
    cluster = {
        "server": target.server,
        "certificate-authority-data": encode(target.ca_pem or ""),
        "insecure-skip-tls-verify": target.insecure,
        "tls-server-name": target.tls_server_name,
        "proxy-url": target.proxy_url,
        "extensions": for_plugin and [{"name": "client.authentication.k8s.io/exec", "extension": for_plugin}],
    }
    return dump_yaml(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": name, "cluster": _given(cluster)}],
            "users": [{"name": name, "user": _user(target)}],
            "contexts": [
                {
                    "name": name,
                    "context": _given({"cluster": name, "user": name, "namespace": target.namespace}),
                }
            ],
            "current-context": name,
        }
    )
