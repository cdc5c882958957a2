#!/bin/sh
# enter NODE COMMAND...: runs a command as root on a node.
read -r pid <"/run/lab/pids/$1" || exit 127
export HOME=/run/home USER=root LOGNAME=root LC_ALL=C
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/usr/lib/frr
unset SSH_ORIGINAL_COMMAND
case $1 in
@wires) spaces= ;;
*) spaces="--uts --pid=/proc/$pid/ns/pid_for_children" ;;
esac
shift
# shellcheck disable=SC2086 # two options, or none
exec nsenter -t "$pid" --user --mount --net $spaces --preserve-credentials -- "$@"
