//! Whether a reply is recognisably a listing. Only such a one shows that something is not there: any other text may be a
//! refusal in words that nobody foresaw.

use crate::token::{Form, tokens};

/// A message is short, so its first lines decide.
const LINES_READ: usize = 200;
const FRAME: [char; 8] = ['|', '*', '#', '=', '-', '!', '+', '%'];

pub fn is_listing(reply: &str) -> bool {
    let reply = reply.trim();
    if [('{', '}'), ('[', ']'), ('<', '>')]
        .iter()
        .any(|(open, close)| reply.starts_with(*open) && reply.ends_with(*close))
        && reply.contains(['"', '/'])
    {
        return true;
    }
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
    tokens(line)
        .iter()
        .any(|token| matches!(token.form, Form::Address(_) | Form::Prefix(_) | Form::Mac(_) | Form::Interface(_)))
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
            assert!(!is_listing(message), "{message}");
        }
        for listing in [
            "Port  Status\nGi1   up",
            "ip route 192.0.2.0 255.255.255.0 198.51.100.1",
            "198.51.100.1 dev eth0 lladdr 02:00:00:00:00:01 REACHABLE",
            "{\"routes\": [1]}",
            "Name: a\nState: up\nUptime: 3 days",
        ] {
            assert!(is_listing(listing), "{listing}");
        }
    }
}
