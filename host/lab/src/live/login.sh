#!/bin/sh
# login NODE vtysh|bash|user: what sshd runs for whoever logs in.
node=$1 program=$2
shift 2
if [ "$program" = user ]; then
    # In a user namespace of its own, a shell has no power over the node's network. The PATH is Debian's.
    program=bash
    set -- unshare --user --map-user=1000 --map-group=1000 \
        env USER=noc LOGNAME=noc PATH=/usr/local/bin:/usr/bin:/bin:/usr/local/games:/usr/games
fi
if [ -n "${SSH_ORIGINAL_COMMAND:-}" ]; then
    exec sh /run/lab/enter "$node" "$@" "$program" -c "$SSH_ORIGINAL_COMMAND"
elif [ "$program" = bash ]; then
    PS1='\u@\h:\w\$ ' HISTFILE='' exec sh /run/lab/enter "$node" "$@" bash --noprofile --norc
else
    exec sh /run/lab/enter "$node" "$program"
fi
