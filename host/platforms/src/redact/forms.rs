//! Secrets that their own form, or a fixed phrase, gives away.

use std::sync::{LazyLock, OnceLock};

use aho_corasick::AhoCorasick;
use memchr::memmem;
use regex::bytes::{Regex, RegexBuilder};

use super::Spans;
use super::hints::any_of;

/// Each capture group is hidden. The first of a pair is text without which the pattern cannot match, so that most
/// patterns are never compiled.
const FORMS: [(&str, &str); 37] = [
    // Private keys, also when the reply was cut before their end.
    ("-----BEGIN", r"(?s)-----BEGIN [A-Z0-9 ]*(?:PRIVATE KEY|Static key V1)[A-Z ]*-----\s*(.*?)\s*(?:-----END |\z)"),
    ("PRIVATE KEY-----", r"^[ \t]*((?:[A-Za-z0-9+/=]{4,}\s+)*[A-Za-z0-9+/=]{4,})\s+-----END [A-Z0-9 ]*PRIVATE KEY"),
    // crypt(3) hashes, and the many vendors' forms that copy its look.
    ("$", r#"(\$(?:\d{1,2}[a-z]?|g?y|apr1|aes\d*|sha\d+|md5|ar2|argon2\w*|pbkdf2[\w-]*|scrypt)\$[^\s"';<:]{4,})"#),
    // Ciphertext between two equal marks, which may hold any character.
    ("%", r"(%\^%#\S*|%\$%\$\S*|%@%@\S*|@%@%\S*|%\+%#\S*|%#%#\S*)"),
    ("ENC ", r#"\bENC +([^\s"]{8,})"#),
    ("-AQ==", r"(-AQ==[A-Za-z0-9+/=]{8,})"),
    (" hash", r#"(?:"([^"\r\n]+)"|\b([A-Za-z0-9+/.]{16,}=*)) hash[23]?(?: |$)"#),
    ("SECRET-DATA", r#"(?:"([^"\r\n]*)"|([^\s"]+)); *## SECRET-DATA"#),
    ("://", r#"[A-Za-z]://[^\s/:@]*:([^\s/\d"][^\s"]*|[^\s/"]+)@"#),
    ("://", r"https?://([\w-]{20,})@"),
    ("://", r#"(?i)[?&](?:[\w-]*(?:password|passwd|pwd|secret|token|api_?key)|key|pass|sig)=([^\s&"']+)"#),
    ("uthorization", r"(?i)\bauthorization: *(?:basic|bearer|token) +([\w.~+/=-]+)"),
    (
        "</",
        r"(?i)<(?:[\w:-]*(?:password|passwd|passphrase|secret|phash|pwd|community-string|(?:auth|authentication|private|shared|api)-key)|key|ascii-text)(?: [^<>]*)?>([^<]+)</",
    ),
    (
        "\"",
        r#"(?i)"[\w-]*(?:password|passwd|passphrase|secret|token|psk|(?:api|private|shared|auth)[_-]?key)" *: *"((?:[^"\\\r\n]|\\.)+)""#,
    ),
    // What the state of a first-hop protocol or a key chain shows.
    (
        "uthentication",
        r#"(?i)\bauthentication(?: is)?,? (?:text|string|simple|plain-?text|md5|enabled)(?:[^"\r\n]{0,24}(?:string|text|key))?[ ,:]*"([^"\r\n]+)""#,
    ),
    (" -- text", r#" -- text (?:\d )?(?:"([^\r\n]*)"|(\S+))"#),
    (
        "uthentication",
        r"(?:\b(?:standby|vrrp|glbp|hsrp)(?: \d+)?(?: peer)?|\bnhrp) authentication (?:text )?(?:(?:md5|ietf-md5|key-chain|key-string)\b|(\S+))",
    ),
    ("uthentication", r"\b(?:authentication text|text-authentication) (?:[07] )?([^\s,\x22]+)[ \t]*$"),
    ("ipsec spi", r"ipsec spi \d+ [^\r\n]*?\b([0-9A-Fa-f]{16,})\b(?:[^\r\n]*?\b([0-9A-Fa-f]{16,})\b)?"),
    ("session-key", r"\bsession-key (?:in|out)bound \w+ \d+ (?:cipher )?([0-9A-Fa-f]+)\b(?: authenticator (\w+))?"),
    ("uthentication", r"\brip authentication string (\S+)"),
    // NX-OS's HSRP has no keyword. A method is a plain word, or words with hyphens.
    ("uthentication", r"^[ \t]+authentication ([a-z]*[A-Z_!@#$%&*]\S*|[a-z]+\d{2,}\S*)[ \t]*$"),
    // ntp.keys and chrony.keys.
    ("MD5 ", r"^\d+ +MD5 +(\S+)[ \t]*$"),
    ("SHA", r"^\d+ +SHA\d* +(\S+)[ \t]*$"),
    ("bit ", r"\bkey \d+ size \d+bit (?:[07] )?(\S+)"),
    ("key ", r"^[ \t]*key [0-9A-Fa-f]+ [07] (\S+)(?: fallback)?[ \t]*$"),
    (" 0x", r"^[ \t]*(?:auth|auth-trunc|enc|aead) \S+\(\S+\) (0x[0-9a-f]{16,})"),
    // Arguments of programs, which process lists and logs show.
    ("sshpass", r"\bsshpass +-p *(\S+)"),
    ("snmp", r"\bsnmp(?:bulk)?(?:walk|get|getnext|set|table|trap|inform) (?:[^\r\n]* )?-c *(\S+)"),
    (
        "snmp",
        r"\bsnmp(?:bulk)?(?:walk|get|getnext|set|table|trap|inform) (?:[^\r\n]*? )?-[AX] *(\S+)(?:[^\r\n]*? -[AX] *(\S+))?",
    ),
    ("curl ", r"\bcurl (?:[^\r\n]* )?(?:-u|--user) *[^\s:]+:(\S+)"),
    ("auth=key,", r"auth=key,(\S+)"),
    // SNMP communities and passwords that stand by position.
    ("rmon event", r"rmon event \d+ (?:log )?trap (\S+)"),
    ("sink ", r"^[ \t]*(?:trap2?|inform)sink +\S+ +(\S+)"),
    ("createUser", r#"createUser +\S+ +\S+ +"?([^\s"]+)"?(?: +\S+ +"?([^\s"]+))?"#),
    ("community-map", r"\bcommunity-map +(\S+)"),
    ("security model", r"\buser: *(\S+)\s+security model: *v[12]"),
];

static COMPILED: [OnceLock<Regex>; FORMS.len()] = [const { OnceLock::new() }; FORMS.len()];

/// One pass tells that a text has none of these. Shorter ones would slow that pass down, and are looked for singly.
static LONG_NEEDS: LazyLock<AhoCorasick> =
    LazyLock::new(|| any_of(FORMS.iter().map(|form| form.0).filter(|needed| is_long(needed))));

fn is_long(needed: &str) -> bool {
    needed.len() >= 3
}

pub fn find(text: &str, spans: &mut Spans) {
    let has_long_one = LONG_NEEDS.is_match(text);
    let has =
        |needed: &str| (has_long_one || !is_long(needed)) && memmem::find(text.as_bytes(), needed.as_bytes()).is_some();
    for ((_, pattern), compiled) in FORMS.iter().zip(COMPILED.iter()).filter(|((needed, _), _)| has(needed)) {
        for captures in compiled.get_or_init(|| built_in(pattern)).captures_iter(text.as_bytes()) {
            spans.extend(captures.iter().skip(1).flatten().map(|group| group.range()));
        }
    }
}

/// Without Unicode classes a pattern compiles many times faster.
fn built_in(pattern: &str) -> Regex {
    let built = RegexBuilder::new(pattern).unicode(false).multi_line(true).crlf(true).build();
    built.expect("the tests compile every built-in pattern")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_hides_a_group() {
        for (_, pattern) in FORMS {
            assert!(built_in(pattern).captures_len() > 1, "{pattern}");
        }
    }
}
