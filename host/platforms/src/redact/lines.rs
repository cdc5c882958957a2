//! Secrets that a keyword, a label or a column's name announces.
//!
//! A line is read as words, so that `password 7 X` hides X and not the 7 beside it.

use std::ops::Range;

use super::hints::may_name_secret;
use super::vocabulary::{
    is_english, is_keyed_by, is_modifier, is_not_secret, is_option_of_algorithm, is_setting, is_trailer,
    makes_key_secret, means_clear_text, names_secret,
};
use super::words::{Word, is_small_number, words};
use super::{Spans, shifted};

/// How far a secret may stand from its keyword, and how many words it may have. It keeps the work linear.
const REACH: usize = 12;
const LONGEST_VALUE: usize = 1024;

pub fn find(text: &str, spans: &mut Spans) {
    if !may_name_secret(text) {
        return;
    }
    let mut surroundings = Surroundings::default();
    let mut start = 0;
    let mut lines = text.split_inclusive('\n').peekable();
    while let Some(whole) = lines.next() {
        let line = whole.trim_end();
        let next = lines.peek().map_or("", |next| next.trim());
        let mut found = surroundings.cells(line);
        let block = surroundings.enter(line, next);
        if block == Block::Communities || may_name_secret(line) {
            let line = Line::new(line, block, next);
            found.extend((0..line.words.len()).filter_map(|at| line.secret_after(at)));
        }
        spans.extend(found.into_iter().map(|span| shifted(span, start)));
        start += whole.len();
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
enum Block {
    #[default]
    Other,
    Snmp,
    /// A list of SNMP communities, where each one's `name` is the secret.
    Communities,
}

/// What the lines above say about this one.
#[derive(Default)]
struct Surroundings {
    block: Block,
    block_indent: usize,
    /// Where the secret column of the present table begins.
    column: Option<usize>,
}

impl Surroundings {
    fn enter(&mut self, line: &str, next: &str) -> Block {
        let text = line.trim_start();
        let indent = line.len() - text.len();
        // An exported menu lists its entries without indenting them.
        let entry = self.block == Block::Communities && (text.starts_with("add ") || text.starts_with("set "));
        if indent <= self.block_indent && !text.is_empty() && !entry {
            self.block = Block::Other;
        }
        if self.block == Block::Other && text.contains("snmp") {
            let lists = text.ends_with("snmp community") || text.starts_with("/snmp community");
            self.block = if lists { Block::Communities } else { Block::Snmp };
            self.block_indent = indent;
        }
        if next.starts_with("--") && !text.is_empty() {
            let names = ["Community Name", "Encryption Key", "Shared Secret", "SecName", "Community  "];
            let place =
                names.iter().find_map(|name| line.find(name).filter(|at| !name.ends_with(' ') || *at == indent));
            self.column = place.filter(|_| text.contains("  ") && !text.contains(':'));
        }
        self.block
    }

    fn cells(&mut self, line: &str) -> Spans {
        self.column = self.column.filter(|_| !line.is_empty());
        let Some(column) = self.column else { return Spans::new() };
        let in_column = |word: &Word| word.span.start <= column + 1 && word.span.end > column;
        let cell = words(line).into_iter().find(in_column).filter(|word| !word.lower.starts_with("--"));
        cell.filter(|word| !is_routing_community(&word.lower)).map(|word| word.span).into_iter().collect()
    }
}

struct Line<'a> {
    text: &'a str,
    words: Vec<Word>,
    block: Block,
    next: &'a str,
    about_snmp: bool,
    lists_community: bool,
    about_keys: bool,
    about_authentication: bool,
}

impl<'a> Line<'a> {
    fn new(text: &'a str, block: Block, next: &'a str) -> Self {
        let lower = text.to_ascii_lowercase();
        Self {
            text,
            words: words(text),
            block,
            next,
            about_snmp: block != Block::Other || lower.contains("snmp"),
            lists_community: lower.contains("read-access="),
            about_keys: makes_key_secret(&lower),
            about_authentication: ["auth", "securityname", "privacy"].iter().any(|word| lower.contains(word)),
        }
    }

    fn word(&self, at: usize) -> &str {
        self.words.get(at).map_or("", |word| &word.lower)
    }

    fn secret_after(&self, at: usize) -> Option<Range<usize>> {
        let word = &self.words[at];
        let before = at.checked_sub(1).map_or("", |before| self.word(before));
        // A logged command may follow its label with no space.
        if word.lower.rsplit_once(':').is_some_and(|(label, name)| label.ends_with("command") && names_secret(name)) {
            return self.value(at, false);
        }
        if let Some((name, _)) = word.lower.split_once('=').filter(|(name, _)| !name.is_empty()) {
            return self.assigned(word, name);
        }
        if let Some(label) = self.label_ending_at(at) {
            return self.labelled(at, before, label);
        }
        // Configuration is in lower case. In a sentence or a heading, a capital letter is the rule.
        let as_typed = self.text[word.span.clone()] == word.lower && !word.quoted;
        let first = at == 0 || before == "set";
        match word.lower.as_str() {
            _ if word.quoted || self.text[word.span.end..].starts_with(';') => None,
            // lldpcli has an output format of that name.
            "keyvalue" if at > 0 && self.text[self.words[at - 1].span.clone()] == *"-f" => None,
            "password" if as_typed && matches!(self.word(at + 1), "manager" | "operator") => self.local_password(at),
            name if names_secret(name) && (as_typed || self.words.len() == at + 2 || self.is_quoted(at + 1)) => {
                let free_text = ["password", "secret", "passphrase", "string"].iter().any(|end| name.ends_with(end));
                self.value(at, free_text && self.is_configuration())
            }
            // `key NAME 7 SECRET`: the name is none, and a form hides the secret.
            "key" if at == 0 && self.is_named_key() => None,
            "key" if self.word(at + 1) == "eigrp" => self.value(at + 1, false),
            "key" if as_typed && before != "public" && (first || self.about_keys || self.word(at + 1) == "7") => {
                // An AAA server's key runs to the end of its line.
                let is_last = at == 0 || matches!(before, "tacacs-server" | "radius-server");
                self.value(at, is_last && self.is_configuration())
                    .filter(|span| !is_small_number(&self.text[span.clone()]))
            }
            "key" | "token" if self.is_quoted(at + 1) && self.about_keys => self.value(at, false),
            "token" if as_typed && self.is_configuration() && self.word(at + 1).len() >= 16 => self.value(at, false),
            "md5" if as_typed && at == 0 => self.value(at, false).filter(|_| self.words.len() > 2),
            "cipher" | "ciphertext" | "plain" | "plaintext" | "simple" if as_typed && self.about_authentication => {
                self.value(at, false).filter(|_| self.is_configuration())
            }
            algorithm if is_keyed_by(before, algorithm) && self.about_authentication && self.is_configuration() => {
                let value = self.value(at, false)?;
                (!is_option_of_algorithm(&self.text[value.clone()])).then_some(value)
            }
            "auth" | "priv" | "authentication-mode" | "privacy-mode" if as_typed && self.is_snmp_user() => {
                self.value(at, false).filter(|_| at + 1 < self.words.len() && self.word(1) != "group")
            }
            "community" | "community-name" | "trap-group" | "securityname" | "com2sec" if as_typed => {
                self.community(at)
            }
            "name" if self.block == Block::Communities && before == "set" => self.value(at, false),
            "host" if before.ends_with("snmp-server") => self.trap_community(at),
            _ => None,
        }
    }

    fn is_named_key(&self) -> bool {
        self.text.trim_start().starts_with("key ")
            && self.word(1).bytes().all(|byte| byte.is_ascii_hexdigit())
            && matches!(self.word(2), "0" | "7")
            && self.words.len() == 4 + usize::from(self.word(4) == "fallback")
    }

    /// `name=value`.
    fn assigned(&self, word: &Word, name: &str) -> Option<Range<usize>> {
        let secret = names_secret(name)
            || matches!(name, "token" | "pass" | "pin")
            || name.starts_with("static-key-")
            || name == "key" && self.about_keys
            || name == "community" && self.about_snmp
            || name == "name" && (self.block == Block::Communities || self.lists_community);
        let start = word.span.start + name.len() + 1;
        let value = &self.text[start..word.span.end];
        let inner = value.strip_prefix('"').map(|rest| rest.strip_suffix('"').unwrap_or(rest));
        let span = inner.map_or(start..word.span.end, |inner| start + 1..start + 1 + inner.len());
        // sudo logs the working folder as PWD.
        (secret && value != "\\" && !is_not_secret(value) && !(name == "pwd" && value.starts_with('/'))).then_some(span)
    }

    /// The word, if a colon or an equals sign follows it.
    fn label_ending_at(&self, at: usize) -> Option<&str> {
        let word = self.word(at);
        let label = word.split_once(':').map(|(label, _)| label);
        let spaced =
            || (self.word(at + 1).starts_with([':', '=']) || self.word(at + 1).starts_with("..")).then_some(word);
        label
            .or_else(|| word.split_once("..").map(|(label, _)| label))
            .or_else(spaced)
            .filter(|_| !self.words[at].quoted)
    }

    /// `Shared secret : value`. The value runs to the next column.
    fn labelled(&self, at: usize, before: &str, label: &str) -> Option<Range<usize>> {
        let secret = names_secret(label)
            || label == "key" && names_secret(&format!("{before}{label}"))
            || label == "key" && (self.about_keys || at == 0 && self.word(at + 1).len() > 5 && self.words.len() == 2)
            || label == "string" && names_secret(&format!("{before}{label}"))
            || before == "community" && matches!(label, "name" | "index" | "securityname")
            || label == "community" && (self.about_snmp || self.words.len() <= at + 3);
        let after = self.words[at].span.start + label.len();
        let rest = self
            .text
            .get(after..)
            .filter(|_| secret)?
            .trim_start_matches([' ', '\t', '.'])
            .trim_start_matches([':', '='])
            .trim_start();
        let value = rest.get(..rest.floor_char_boundary(LONGEST_VALUE))?.split("  ").next()?;
        let first = value.split(' ').next()?.to_ascii_lowercase();
        let state = is_not_secret(&first) || label == "key" && is_small_number(first.trim_end_matches(','));
        let routing = label == "community" && !self.about_snmp && (at > 0 || is_routing_community(&first));
        let start = self.text.len() - rest.len();
        (!state && !routing).then_some(start..start + value.len())
    }

    /// The secret after a keyword and its modifiers.
    fn value(&self, keyword: usize, may_hold_spaces: bool) -> Option<Range<usize>> {
        let mut at = keyword + 1;
        while at < keyword + REACH && self.modifies(at) {
            at += 1;
        }
        let value = self.words.get(at)?;
        let bare = at == keyword + 1 || self.word(at - 1) == "is";
        let named = self.word(keyword) != "key" && self.word(at - 1) != "is";
        let innocent = if named && self.is_configuration() { is_setting } else { is_not_secret };
        let opens = matches!(value.lower.as_str(), "{" | "--" | "'")
            || value.lower.starts_with("\"-----")
            || value.lower == "(not";
        if !value.quoted && (bare && innocent(&value.lower) || opens) {
            return None;
        }
        let in_sentence = self.in_sentence(keyword);
        let ordinary = value.lower.trim_end_matches(['.', ',', '?']).chars().all(char::is_alphabetic);
        if at == keyword + 1 && in_sentence && ordinary && !value.quoted {
            return None;
        }
        let key_follows =
            matches!(value.lower.as_str(), "address" | "hostname") && self.word(keyword) == "pre-shared-key";
        if key_follows {
            return None;
        }
        let bare = bare || self.word(at - 1) == "md5" && self.word(keyword) == "message-digest-key";
        let may_hold_spaces = may_hold_spaces || self.word(keyword) == "message-digest-key";
        let spaced = !value.quoted && (means_clear_text(self.word(at - 1)) || bare && may_hold_spaces && !in_sentence);
        let ends = |word: &&Word| is_trailer(&word.lower) || word.lower.starts_with(['#', '{', '|', '\'']);
        let more = self.words[at + 1..].iter().take(if spaced { REACH } else { 0 }).take_while(|word| !ends(word));
        Some(value.span.start..more.last().unwrap_or(value).span.end)
    }

    /// A modifier at the end of the line is the secret itself: people do choose `secret` and `123`.
    fn modifies(&self, at: usize) -> bool {
        let (word, next) = (self.word(at), self.word(at + 1));
        // Whom a password is for, as in `password peer 192.0.2.1` and `password option 1 for 10`.
        let is_scope = matches!(word, "peer" | "option" | "for") || word.parse::<std::net::IpAddr>().is_ok();
        let followed = !next.is_empty()
            && !next.starts_with('#')
            && (!is_trailer(next) || is_modifier(next) || self.words.len() == at + 2);
        let number = word.bytes().all(|b| b.is_ascii_digit()) && (word.len() <= 3 || is_modifier(next));
        followed && !self.is_quoted(at) && (is_modifier(word) || number || is_scope && self.is_configuration())
    }

    fn community(&self, at: usize) -> Option<Range<usize>> {
        let opens_block = at == 0
            && self.word(2) == "{"
            && !["members", "invert-match"].iter().any(|word| self.next.starts_with(word));
        let alone = self.words[0].span.start == 0 && at == 0 && self.words.len() == 2 && self.text.ends_with(';');
        let with_access = self.words.iter().skip(at + 2).take(REACH).any(|word| {
            matches!(
                word.lower.as_str(),
                "ro" | "rw" | "r" | "rwa" | "authorization" | "access-permissions" | "version"
            )
        });
        let lists = self.block == Block::Communities && self.word(0) != "set";
        if self.word(at) == "com2sec" {
            return self.words.last().filter(|_| at == 0 && self.words.len() > 3).map(|word| word.span.clone());
        }
        let secret = !lists && (self.about_snmp || opens_block || alone || with_access && at == 0);
        let mut value = at + 1;
        while value < at + REACH
            && self.modifies(value)
            && !matches!(
                self.word(value + 1),
                "operator" | "manager" | "restricted" | "unrestricted" | "ro" | "rw" | "group"
            )
        {
            value += 1;
        }
        let word = self.words.get(value).filter(|word| secret && word.lower != "{")?;
        (self.is_configuration() || word.quoted || !is_not_secret(&word.lower)).then(|| word.span.clone())
    }

    /// `snmp-server host ADDRESS [options] COMMUNITY [kinds of trap]`.
    fn trap_community(&self, host: usize) -> Option<Range<usize>> {
        if self.words.iter().skip(host).take(REACH).any(|word| word.lower == "community") {
            return None;
        }
        let mut at = host + 2;
        while at < host + REACH {
            at += match self.word(at) {
                "3" | "v3" if self.word(at - 1) == "version" => return None,
                "vrf" | "use-vrf" | "filter-vrf" | "udp-port" | "source-interface" | "trap-level" => 2,
                "trap" | "traps" | "inform" | "informs" | "poll" | "version" | "clear" | "encrypted" => 1,
                "1" | "2" | "2c" | "v1" | "v2c" if self.word(at - 1) == "version" => 1,
                word if word.parse::<std::net::IpAddr>().is_ok() => 1,
                _ => break,
            };
        }
        self.words.get(at).map(|word| word.span.clone())
    }

    /// `password manager user-name NAME sha1 HASH`.
    fn local_password(&self, at: usize) -> Option<Range<usize>> {
        let named = self.word(at + 2) == "user-name";
        self.value(if named { at + 3 } else { at + 1 }, false)
    }

    fn is_quoted(&self, at: usize) -> bool {
        self.words.get(at).is_some_and(|word| word.quoted)
    }

    /// As opposed to a log line or a sentence.
    fn is_configuration(&self) -> bool {
        self.text.trim_start().starts_with(|c: char| c.is_ascii_lowercase()) && !self.word(0).ends_with(':')
    }

    /// An account may be named `a`, so the word after `user` does not count.
    fn in_sentence(&self, at: usize) -> bool {
        let is_name =
            |at: usize| at > 0 && matches!(self.word(at - 1), "user" | "username" | "local-user" | "neighbor");
        (at.saturating_sub(REACH)..at).any(|before| is_english(self.word(before)) && !is_name(before))
    }

    fn is_snmp_user(&self) -> bool {
        self.about_snmp && self.words.iter().take(REACH).any(|word| word.lower.ends_with("user"))
    }
}

fn is_routing_community(word: &str) -> bool {
    const WELL_KNOWN: [&str; 9] =
        ["no-", "no_", "noexport", "local", "internet", "blackhole", "graceful", "gshut", "llgr"];
    word.contains(':')
        || word.starts_with(|c: char| !c.is_ascii_alphabetic())
        || WELL_KNOWN.iter().any(|name| word.starts_with(name))
}
