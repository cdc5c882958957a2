# shellcheck shell=bash
# What the scripts of this folder share.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
work=$(mktemp -d)
# shellcheck disable=SC2034
readonly root work
trap 'rm -rf --one-file-system "$work"' EXIT

fail() {
    echo "image/${0##*/}: $*" >&2
    exit 1
}

# Prints the comment at the top of the script.
usage() {
    sed -n '2,/^set /s/^# \?//p' "$0" >&2
    exit 2
}

need() {
    local program
    for program; do
        command -v "$program" >/dev/null || fail "needs $program; docs/how-to/appliance.md lists the packages"
    done
}

# KEY SUMS FILE...: writes the files' checksums beside them, and signs those.
sign() {
    local key=$1 sums=$2 folder
    folder=$(dirname "$sums")
    (cd "$folder" && sha256sum "${@:3}") >"$sums"
    rm -f "$sums.sig"
    ssh-keygen -q -Y sign -n linesman -f "$key" "$sums"
}

# FOLDER COMMAND...: runs in a root file system, with mounts and a network that end with the command.
within() {
    # shellcheck disable=SC2016
    unshare --mount --net --pid --fork --kill-child sh -ec \
        'ip link set lo up; mount -t proc proc "$1/proc"; mount --rbind /dev "$1/dev"; exec chroot "$@"' \
        sh "$1" env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/root "${@:2}"
}
