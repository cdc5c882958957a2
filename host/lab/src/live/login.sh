#!/bin/sh
# login NODE PROGRAM: what sshd runs for whoever logs in.
if [ -n "${SSH_ORIGINAL_COMMAND:-}" ]; then
    exec sh /run/lab/enter "$1" "$2" -c "$SSH_ORIGINAL_COMMAND"
elif [ "$2" = bash ]; then
    PS1='\u@\h:\w\$ ' HISTFILE='' exec sh /run/lab/enter "$1" bash --noprofile --norc
else
    exec sh /run/lab/enter "$1" "$2"
fi
