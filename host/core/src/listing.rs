//! Whether a reply is recognisably a listing. Only such a one shows that something is not there: any other text may be a
//! refusal in words that nobody foresaw.

use crate::token::{Class, Form, tokens};

/// A message is short, so its first lines decide.
const LINES_READ: usize = 200;
const FRAME: [char; 8] = ['|', '*', '#', '=', '-', '!', '+', '%'];

/// What a table cannot be without, by a word of its command: a kind of token, or one of some words. The first that fits
/// applies, so a command about configuration is not taken for one about what it configures.
const TABLES: [(&str, Option<Class>, &str); 9] = [
    ("running-config startup-config configuration current-configuration config export log logging", None, ""),
    ("arp mac mac-address mac-address-table fdb ethernet-switching", Some(Class::Mac), "incomplete aging age failed"),
    ("bgp", None, "bgp neighbor peer network prefix as-path state"),
    ("ospf ospfv3 isis eigrp", None, "ospf isis is-is eigrp neighbor state area interface metric holdtime"),
    ("route routes routing-table", Some(Class::Prefix), "via gateway destination route routes"),
    ("lldp cdp", Some(Class::Interface), "lldp cdp chassis port"),
    ("vlan vlans", None, "vlan vlans"),
    ("access-list access-lists acl", None, "permit deny access acl rule"),
    ("interface interfaces", Some(Class::Interface), "interface port mtu status"),
];

/// Whether it is a listing, and has what that command's listing has.
pub fn is_listing(command: &str, reply: &str) -> bool {
    let reply = reply.trim();
    let brackets = [('{', '}'), ('[', ']'), ('<', '>')];
    let is_document = brackets.iter().any(|(open, close)| reply.starts_with(*open) && reply.ends_with(*close));
    is_document && reply.contains(['"', '/']) || has_records(reply) && is_table_of(command, reply)
}

fn is_table_of(command: &str, reply: &str) -> bool {
    let asked = command.split('|').next().unwrap_or_default().to_lowercase();
    let is_among = |list: &str, word: &str| list.split(' ').any(|own| own.eq_ignore_ascii_case(word));
    let table = TABLES.iter().find(|(words, ..)| asked.split([' ', '/']).any(|word| is_among(words, word)));
    let Some((_, class, words)) = table.filter(|(.., words)| !words.is_empty()) else { return true };
    // A refusal may repeat the command.
    let lines = reply.lines().take(LINES_READ).filter(|line| !line.to_lowercase().contains(asked.trim()));
    let (mut words_seen, mut tokens_seen) =
        (lines.clone().flat_map(|line| line.split(|c: char| !c.is_alphabetic() && c != '-')), lines.flat_map(tokens));
    words_seen.any(|word| is_among(words, word))
        || tokens_seen.any(|token| *class == class_of(&token.form) && class.is_some())
}

fn class_of(form: &Form) -> Option<Class> {
    match form {
        Form::Address(_) => Some(Class::Address),
        Form::Prefix(_) => Some(Class::Prefix),
        Form::Mac(_) => Some(Class::Mac),
        Form::Interface(_) => Some(Class::Interface),
        _ => None,
    }
}

fn has_records(reply: &str) -> bool {
    let lines =
        reply.lines().take(LINES_READ).map(|line| line.trim_matches(|c: char| c.is_whitespace() || FRAME.contains(&c)));
    let (sentences, others): (Vec<&str>, Vec<&str>) =
        lines.filter(|line| !line.is_empty()).partition(|it| is_sentence(it));
    let fields = others.iter().filter(|line| line.contains([':', '{', ';'])).count()
        + others.iter().map(|line| line.matches('=').count()).sum::<usize>();
    let has_records = others.iter().any(|line| has_columns(line) || names_something(line)) || fields > 2;
    // A listing may have a legend, but a line or two beside as many sentences are part of the message.
    has_records && others.len() > sentences.len().min(2) || others.len() > 8 + sentences.len()
}

fn is_sentence(line: &str) -> bool {
    let is_word =
        |word: &&str| word.trim_end_matches([',', '.', '!']).chars().all(char::is_alphabetic) && !word.is_empty();
    let words: Vec<&str> = line.split(' ').collect();
    let longest_run = words.split(|word| !is_word(word)).map(<[_]>::len).max().unwrap_or(0);
    !has_columns(line) && (longest_run > 5 || longest_run > 1 && line.ends_with(['.', '!', '?']))
}

/// Two spaces after a full stop are no column's edge.
fn has_columns(line: &str) -> bool {
    line.contains('\t')
        || line.split("  ").filter(|cell| !cell.is_empty() && !cell.ends_with(['.', '!', ':'])).count() > 1
}

fn names_something(line: &str) -> bool {
    tokens(line).iter().any(|token| class_of(&token.form).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_no_listing_in_any_words() {
        for message in [
            "Ring the service desk for access to this command.",
            "Ask the NOC on 555 0100",
            "Zugriff verweigert",
            "Not for you.  Ask at 192.0.2.1 first.",
            "Your group is not entitled to run this on 192.0.2.1",
            "*********\n*  Maintenance until 04:00  *\n*  Try again later  *\n*********",
            "Notice: restricted\nTicket: 4711",
            "[change freeze]",
        ] {
            assert!(!is_listing("show it", message), "{message}");
        }
        for listing in [
            "Port  Status\nGi1   up",
            "ip route 192.0.2.0 255.255.255.0 198.51.100.1",
            "198.51.100.1 dev eth0 lladdr 02:00:00:00:00:01 REACHABLE",
            "{\"routes\": [1]}",
            "Name: a\nState: up\nUptime: 3 days",
        ] {
            assert!(is_listing("show it", listing), "{listing}");
        }
    }

    #[test]
    fn another_table_is_not_that_of_the_command() {
        for command in ["show ip arp", "show ip route", "show ip bgp summary", "show vlan brief"] {
            let repeating = format!("Who   What   Result\nnoc   {command}   stopped");
            for reply in ["Notice\nAccount : noc\nFrom    : 192.0.2.5\nAction  : stopped", &repeating] {
                assert!(!is_listing(command, reply), "{command}: {reply}");
            }
        }
        assert!(is_listing("show ip arp", "Internet  192.0.2.1  5  0200.0000.0001  ARPA  Gi0/1"));
    }
}
