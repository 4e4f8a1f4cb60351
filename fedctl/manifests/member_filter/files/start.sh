#!/bin/sh
# nginx cannot find out by itself which DNS server the Pod has, or whether its kernel has IPv6.
set -e
awk '$1 == "nameserver" { print "resolver " (index($2, ":") ? "[" $2 "]" : $2) ";"; exit }' \
  /etc/resolv.conf >/tmp/network.conf
if [ -e /proc/net/if_inet6 ]; then
  echo 'listen [::]:8443 ssl;' >>/tmp/network.conf
fi
# Each watch holds two connections.
ulimit -n "$(ulimit -Hn)" || true
exec nginx -e stderr -c /etc/member-filter/nginx.conf
