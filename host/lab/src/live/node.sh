#!/bin/bash
# node NAME FORWARDING: the first process of one node.
set -eu
for folder in /run /var/tmp /var/log /etc/frr; do
    [ ! -d "$folder" ] || mount -t tmpfs -o mode=755 node "$folder"
done
mkdir /run/home /run/frr /var/log/frr
# Some containers hide parts of /sys, and the kernel then refuses a fresh one. Only /sys/class/net is lost.
mount -t sysfs sysfs /sys 2>/dev/null || true
hostname "$1"

cd /proc/sys/net
echo "$2" >ipv4/ip_forward
echo 0 >ipv4/icmp_ratemask
for scope in all default; do
    echo 0 >"ipv4/conf/$scope/rp_filter"
    echo 1 >"ipv4/conf/$scope/ignore_routes_with_linkdown"
    [ ! -d ipv6 ] || echo 1 >"ipv6/conf/$scope/disable_ipv6"
done

echo
exec >/dev/null 2>&1
# Waiting also reaps the daemons that people kill.
while :; do
    sleep infinity &
    wait
done
