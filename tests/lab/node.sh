#!/usr/bin/env bash
# PID 1 of one machine of a cluster, in its own namespaces. boot.py starts it, and node_files.py fills DIR.
set -euo pipefail
dir=$1 lifetime=$2
source "$dir/settings.sh"
pki=$cluster_dir/pki kubeconfig=$cluster_dir/kubeconfig pod_network=10.244.0.0/16
node_ips=$ip service_ranges=10.96.0.0/12 pod_ranges=$pod_network
if [[ -e $dir/ip6 ]]; then
  node_ips=$(<"$dir/ip6"),$ip service_ranges=fd77:96::/112,$service_ranges pod_ranges=fd77:244::/64,$pod_ranges
fi

# A cgroup namespace takes its root from the groups that its maker is in, so join them first.
if [[ ${3:-} != joined ]]; then
  while read -r group; do echo $$ >"$group/cgroup.procs"; done <"$dir/cgroups"
  exec unshare --cgroup bash "$0" "$@" joined
fi

# Only the process that started the node holds the other end of stdin: however it ends, the node follows.
trap exit TERM
if [[ $lifetime == tied ]]; then { read -r _ || kill -TERM $$; } <&0 & fi

has_control_plane() { [[ $dir == "$cluster_dir" ]]; }
runs_pods() { [[ -e $dir/kubelet.json ]]; }
start() { "$@" >>"$dir/log/$1" 2>&1 & }
keep_running() { while :; do "$@" || sleep 0.5; done >>"$dir/log/$1" 2>&1 & }

# The node's own /run, /var/lib (hostPath volumes land there), /var/log, /sys and cgroup roots.
hostname "$name"
mount -t tmpfs tmpfs /run
mount --bind "$dir/lib" /var/lib
mount --bind "$dir/varlog" /var/log
resolver=$(readlink -m /etc/resolv.conf)
[[ $resolver != /run/* ]] || install -D /dev/null "$resolver"
[[ ! -e $resolver ]] || mount --bind "$dir/resolv.conf" "$resolver"
hierarchies=$(cut -d: -f2 /proc/self/cgroup)
umount -R -l /sys
mount -t sysfs sysfs /sys
if [[ -z $hierarchies ]]; then
  mount -t cgroup2 cgroup2 /sys/fs/cgroup
  mkdir /sys/fs/cgroup/init
  mapfile -t processes </sys/fs/cgroup/cgroup.procs
  for process in "${processes[@]}"; do echo "$process" >/sys/fs/cgroup/init/cgroup.procs; done
else
  mount -t tmpfs tmpfs /sys/fs/cgroup
  for options in $hierarchies; do
    mkdir "/sys/fs/cgroup/${options#name=}"
    mount -t cgroup -o "${options/#name=/none,name=}" cgroup "/sys/fs/cgroup/${options#name=}"
  done
fi
# The kubelet sets these for the whole machine; give it copies.
for key in vm/{overcommit_memory,panic_on_oom} kernel/{panic,panic_on_oops,keys/root_max{keys,bytes}}; do
  [[ -e /proc/sys/$key ]] || continue
  cat "/proc/sys/$key" >"$dir/sysctl/${key//\//.}"
  mount --bind "$dir/sysctl/${key//\//.}" "/proc/sys/$key"
done
mount --make-rshared /
# As on Talos, the kubelet has a mount namespace of its own, in which this directory of the node is hidden.
unseen=/var/lib/unseen-by-the-kubelet
mkdir -p $unseen
mount --bind --make-private $unseen $unseen
kubelet() {
  unshare --mount --propagation unchanged sh -c 'mount -t tmpfs tmpfs "$0" && exec kubelet "$@"' $unseen "$@"
}
echo 1 >/proc/sys/net/ipv4/ip_forward
echo 1 >/proc/sys/net/bridge/bridge-nf-call-iptables
# The bridge plug-in hides a Pod's address from all but its own node's Pods. This rule comes before its rules.
iptables --wait -t nat -A POSTROUTING -s $pod_network -d $pod_network -j ACCEPT

if runs_pods; then start containerd --config "$dir/containerd.toml"; fi
if has_control_plane; then
  # One member needs no election, but etcd would wait out a time-out before it led.
  start etcd --data-dir /var/lib/host-etcd --unsafe-no-fsync --heartbeat-interval 20 --election-timeout 100
  # An API server that finds no etcd backs off for a second.
  until (: </dev/tcp/127.0.0.1/2379) 2>/dev/null; do sleep 0.02; done
  start kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address "${node_ips%,*}" \
    --service-cluster-ip-range "$service_ranges" --allow-privileged --authorization-mode Node,RBAC \
    --client-ca-file "$pki/ca.crt" \
    --tls-cert-file "$pki/apiserver.crt" --tls-private-key-file "$pki/apiserver.key" \
    --kubelet-client-certificate "$pki/apiserver-kubelet-client.crt" \
    --kubelet-client-key "$pki/apiserver-kubelet-client.key" --kubelet-preferred-address-types InternalIP \
    --service-account-issuer "https://kubernetes.default.svc.$domain" \
    --service-account-key-file "$pki/sa.pub" --service-account-signing-key-file "$pki/sa.key" \
    "${api_server_flags[@]}"
fi

until [[ -e $cluster_dir/api-ready ]]; do sleep 0.05; done
if runs_pods; then
  # The kubelet exits if containerd is still starting, and counts on systemd to start it again.
  keep_running kubelet --config "$dir/kubelet.json" --kubeconfig "$kubeconfig" --node-ip "$node_ips"
fi
if has_control_plane; then
  start kube-controller-manager --kubeconfig "$kubeconfig" --leader-elect=false --secure-port 0 \
    --kube-api-qps 200 --kube-api-burst 400 --use-service-account-credentials \
    --root-ca-file "$pki/ca.crt" --service-account-private-key-file "$pki/sa.key" "${controller_flags[@]}"
  start kube-scheduler --kubeconfig "$kubeconfig" --leader-elect=false --secure-port 0
  start coredns -conf "$dir/Corefile"
fi
# Also where there is no Node, as the API server calls webhooks by their Service. There it needs its address.
runs_pods || proxy_flags=(--bind-address "$ip")
start kube-proxy --kubeconfig "$kubeconfig" --cluster-cidr "$pod_ranges" --oom-score-adj 0 "${proxy_flags[@]}" \
  --conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0
while :; do sleep 3600 & wait $!; done
