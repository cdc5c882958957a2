#!/bin/bash
# keeper TOKEN open|sealed: the first process of a lab.
# When it ends, the kernel ends all the others and frees the namespaces.
#
# Three user namespaces nest here. This one mounts. In the next ("login") we are an ordinary user, because sshd
# cannot act as root in a user namespace. In the last ("wires", which the nodes share) we are root again.
set -eu
mount -t tmpfs -o mode=755 lab /run

# A sealed lab sees the machine's programs and their settings, read-only, and none of its other files.
if [ "$2" = sealed ]; then
    cd /run
    mkdir -p dev/pts old proc run sys tmp var/log var/tmp
    ln -s /run var/run
    for folder in bin etc lib lib64 sbin usr; do
        [ -d "/$folder" ] || continue
        mkdir "$folder"
        mount --rbind "/$folder/" "$folder"
        mount -o remount,bind,ro "$folder"
    done
    touch dev/{null,zero,random,urandom,tty,ptmx}
    for file in dev/{null,zero,random,urandom,tty} proc sys; do mount --rbind "/$file" "$file"; done
    if [ -e /dev/net/tun ]; then
        mkdir dev/net
        touch dev/net/tun
        mount --bind /dev/net/tun dev/net/tun
    fi
    ln -s /proc/self/fd dev/fd
    ln -s fd/0 dev/stdin
    pivot_root . old
    umount --lazy /old
fi

mkdir -p /run/lab/pids
cd /run/lab

# Without a pseudo-terminal table of its own, sshd would hand the machine's terminals to its users.
mount -t devpts -o newinstance,ptmxmode=666 devpts /dev/pts
mount --bind /dev/pts/ptmx /dev/ptmx

printf '%s\n' root:x:0:0::/run/home:/bin/bash frr:x:0:0::/:/bin/false 'noc:*:1000:1000::/run/lab:/bin/sh' \
    nobody:x:65534:65534::/:/bin/false >passwd
printf '%s\n' root:x:0: frr:x:0:root frrvty:x:0:root,frr noc:x:1000: nogroup:x:65534: >group
printf '%s: files\n' passwd group shadow hosts networks protocols services >nsswitch.conf
for file in passwd group nsswitch.conf; do
    [ ! -e "/etc/$file" ] || mount --bind "$file" "/etc/$file"
done

hold='echo; exec sleep infinity'
read -r _ < <(exec unshare --user --map-user=1000 --map-group=1000 sh -c "$hold")
login=$!
read -r _ < <(exec nsenter -t "$login" -U --preserve-credentials unshare -Urnm sh -c "$hold")
echo "$login" >pids/@login
echo "$!" >pids/@wires
echo "$1" >token

echo started
# Only the process that started the lab holds the other end, so this returns however that process ends.
read -r _ || true
