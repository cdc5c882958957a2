#!/bin/bash
# try NAME PORT: prints how far a user gets. The fastest of three look-ups counts, since a busy machine only adds time.
[ -n "$(ip -4 -o address show scope global)" ] || exec echo no-lease
fastest=9999
for _ in 1 2 3; do
    start=${EPOCHREALTIME/./}
    found=$(getent ahostsv4 "$1") || exec echo no-name
    took=$(((${EPOCHREALTIME/./} - start) / 1000))
    ((took >= fastest)) || fastest=$took
    ((fastest >= 500)) || break
done
nc -z -w 2 "${found%% *}" "$2" >/dev/null 2>&1 || exec echo no-connection
if ((fastest < 500)); then echo works; else echo slow-name; fi
