//! Hiding the site's own passwords wherever a device or a person repeats one.

use linesman_core::MARKER;

/// Words that devices print all the time. Hiding one everywhere would damage evidence, and so give the word away.
const DEVICES_WORDS: [&str; 28] = [
    "active", "admin", "arista", "aruba", "cisco", "cumulus", "default", "down", "enable", "full", "huawei", "idle",
    "juniper", "local", "login", "manager", "mikrotik", "network", "nokia", "operator", "password", "private",
    "public", "root", "router", "secret", "static", "switch",
];
/// What stands just before or after a word that someone typed, in logs and error messages.
const BEFORE_TYPED: [&str; 8] = ["user", "username", "for", "by", "login", "command", "translating", "from"];
const AFTER_TYPED: &str = ": command not found";

pub fn hide(text: String, secret: &str) -> String {
    if !text.contains(secret) {
        return text;
    }
    let is_plain = secret.chars().all(char::is_alphabetic);
    if secret.len() >= 10 || secret.len() >= 6 && !is_plain {
        return text.replace(secret, MARKER);
    }
    let is_common = secret.len() < 4
        || secret.bytes().all(|byte| byte.is_ascii_digit())
        || DEVICES_WORDS.iter().any(|word| word.eq_ignore_ascii_case(secret));
    let (mut hidden, mut done) = (String::with_capacity(text.len()), 0);
    for (at, _) in text.match_indices(secret) {
        let (before, after) = (&text[..at], &text[at + secret.len()..]);
        let is_whole = !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric);
        if is_whole && (!is_common || was_typed(before, after)) {
            hidden.extend([&text[done..at], MARKER]);
            done = at + secret.len();
        }
    }
    hidden + &text[done..]
}

fn was_typed(before: &str, after: &str) -> bool {
    let lead = before.trim_end_matches([' ', ':', '=', '\'', '"', '[', '(']);
    let word = lead.rsplit(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
    // `username cisco` at the start of a line is configuration, which says nothing of a password.
    let is_in_a_message = lead.len() > word.len() && !lead[..lead.len() - word.len()].ends_with('\n');
    let is_announced = BEFORE_TYPED.iter().any(|it| it.eq_ignore_ascii_case(word));
    let line = &before[before.floor_char_boundary(before.len().saturating_sub(200))..];
    let line = line.rsplit('\n').next().unwrap_or_default().to_lowercase();
    let rest = after[..after.floor_char_boundary(100)].lines().next().unwrap_or_default().to_lowercase();
    let is_about_logins =
        ["user", "login", "auth", "passw", "command"].iter().any(|it| line.contains(it) || rest.contains(it));
    is_announced && (is_in_a_message && is_about_logins || word == "Translating") || after.starts_with(AFTER_TYPED)
}

#[test]
fn a_short_or_plain_password_is_hidden_without_damage_to_the_rest() {
    for (secret, marked) in [
        ("tiger", "description «tiger», not tigers"),
        ("ab1", "Invalid user «ab1» from 192.0.2.1\nvrf ab1"),
        ("cisco", "%SEC_LOGIN-4-LOGIN_FAILED: Login failed [user: «cisco»]\nCompiled by cisco\nusername cisco"),
        ("admin", "sshd[1]: Failed password for «admin» from\nGi0/1 admin down\nTranslating \"«admin»\""),
        ("1234", "bash: «1234»: command not found\n1234 input errors"),
    ] {
        let expected = marked.replace(&format!("«{secret}»"), MARKER);
        assert_eq!(hide(marked.replace(['«', '»'], ""), secret), expected);
    }
}
