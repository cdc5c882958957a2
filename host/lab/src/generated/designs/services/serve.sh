#!/bin/sh
# serve [stop]: ends this node's dnsmasq, and starts it anew.
if [ -s /run/dnsmasq.pid ]; then
    pid=$(cat /run/dnsmasq.pid)
    kill "$pid"
    while [ -n "$(ss -Huan 'sport = :53 or sport = :67')" ]; do sleep 0.05; done
    rm -f /run/dnsmasq.pid
fi
[ "${1:-}" = stop ] ||
    dnsmasq -7 /etc/dnsmasq.d --user=root --group= --pid-file=/run/dnsmasq.pid --log-facility=/var/log/dnsmasq.log
