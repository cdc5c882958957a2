#!/bin/bash
# Gives a node name service files and leases of its own. The rest of /etc stays the machine's.
mkdir -p /run/etc /var/lib
mount --rbind /etc /run/etc
mount -t tmpfs -o mode=755 etc /etc
for file in /run/etc/*; do
    case ${file##*/} in
    dnsmasq* | resolv.conf | hosts | nsswitch.conf) ;;
    *) echo "$file" ;;
    esac
done | xargs ln -s -t /etc
mount -t tmpfs -o mode=755 lib /var/lib
mkdir /etc/dnsmasq.d /var/lib/misc
printf '%s\n' 'passwd: files' 'group: files' 'hosts: files dns' >/etc/nsswitch.conf
echo '127.0.0.1 localhost' >/etc/hosts
: >/etc/resolv.conf
