# shellcheck shell=bash
# What the seed disk and the console both do. The box's own settings are on the data volume, where only root can write.

# shellcheck disable=SC2034
readonly box=/var/lib/box site=/var/lib/linesman/site

# Whoever has a key or the password is the operator. Until there is one, the console offers the set-up.
has_operator() {
    [[ -s $box/authorized_keys || -s $box/shadow ]]
}

# The password is root's at the console, and that of `admin` in the browser.
set_password() {
    if linesman user list --json | grep '"name":"admin"' >/dev/null; then
        linesman user set admin --password <<<"$1" || return
    else
        linesman user add admin --role admin <<<"$1" || return
    fi
    (umask 077 && { echo "root:$(openssl passwd -6 -stdin <<<"$1"):::::::" && grep -v ^root: /etc/shadow; } >"$box/draft")
    mv "$box/draft" "$box/shadow"
}

# The root file system is read-only, so the settings are laid over it at each boot.
apply_settings() {
    [[ ! -s $box/shadow ]] || mount --bind "$box/shadow" /etc/shadow
    [[ ! -s $box/hostname ]] || hostname -F "$box/hostname"
    if [[ -s $box/ntp ]]; then
        printf '[Time]\nNTP=%s\n' "$(xargs <"$box/ntp")" |
            install -D -m 644 /dev/stdin /run/systemd/timesyncd.conf.d/site.conf
        systemctl --no-block try-restart systemd-timesyncd
    fi
    if compgen -G "$box/network/*" >/dev/null; then
        install -D -m 644 -t /run/systemd/network "$box"/network/*
        systemctl --no-block restart systemd-networkd
    fi
    sync -f "$box"
}
