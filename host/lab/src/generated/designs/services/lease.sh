#!/bin/sh
# What udhcpc runs to apply a lease.
# shellcheck disable=SC2154 # udhcpc sets them
[ "$1" = bound ] || exit 0
ip address add "$ip/$mask" dev "$interface" valid_lft "$lease" preferred_lft "$lease"
[ -z "${router:-}" ] || ip route add default via "${router%% *}" proto dhcp
for server in ${dns:-}; do echo "nameserver $server"; done >/etc/resolv.conf
echo 'options timeout:2 attempts:1' >>/etc/resolv.conf
