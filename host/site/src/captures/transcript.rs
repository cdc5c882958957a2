//! Cuts a terminal's log, or a device's support dump, into commands and their replies.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::SavedReply;

/// A prompt, the device's name within it, and what was typed there.
static PROMPTED: LazyLock<Regex> = LazyLock::new(|| {
    let prompts = [
        r"<(?<a>[\w.-]+)>",
        r"\[[\w.-]+@(?<b>[^\]]+)\] ?[>#$]",
        r"(?:[\w/*]+:)?(?:[\w.-]+@)?(?<c>\w[\w.-]*)(?:[/:][^\s#>$]*)?(?: ?\([\w -]+\))? ?[#>$]",
    ];
    Regex::new(&format!(r"^(?<prompt>{}) *(?<typed>.*)$", prompts.join("|"))).expect("the pattern is valid")
});
/// The line that a support dump puts above each reply.
static BANNER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:[-+=]{3,} *(\w.*?)(?: \[[\d:. -]+\])? *[-+=]{3,}|`([^`]+)`)$").expect("the pattern is valid")
});
static PAGER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)^ *<?-+ ?\(?more( \d+%)?\)? ?-+>?(?: *(?:\x08+|\x1b\[\d+D) +(?:\x08+|\x1b\[\d+D))?")
        .expect("the pattern is valid")
});
static SEARCH: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\| *(i|in[a-z]*|e|ex[a-z]*|b|be[a-z]*|s|se[a-z]*|m|ma[a-z]*|e?grep|find) ")
        .expect("the pattern is valid")
});
static ESCAPE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\x1b(\[[\d;?]*[A-Za-z]|\][^\x07]*\x07|[=>])").expect("the pattern is valid"));

/// Whether it begins as a command that reads something does.
pub(super) fn is_read(command: &str) -> bool {
    const VERBS: [&str; 12] =
        ["sh", "sho", "show", "dis", "disp", "display", "get", "info", "admin", "diagnose", "uname", "vtysh"];
    let words: Vec<&str> = command.split_whitespace().skip_while(|word| ["sudo", "-n"].contains(word)).collect();
    let is_listing = matches!(words[..], ["ip" | "bridge", ..]) || words.contains(&"print");
    words.len() > 1 && (VERBS.contains(&words[0]) || is_listing)
}

/// `device` is the name for replies that no prompt stands above.
pub(super) fn replies(text: &str, device: &str) -> Vec<SavedReply> {
    let lines: Vec<(String, bool)> = text.lines().map(shown).collect();
    // A line of a reply may look like a prompt, so only those count at which a read was typed.
    let prompted = lines.iter().filter_map(|(line, _)| PROMPTED.captures(line));
    let names: HashSet<String> = prompted.filter(|it| is_read(&it["typed"])).map(|it| name_in(&it)).collect();
    let (mut replies, mut device) = (Vec::<SavedReply>::new(), device.to_owned());
    let (mut is_open, mut awaits_prompt, mut at_pager) = (false, false, false);
    for (line, had_pager) in &lines {
        let prompt = PROMPTED.captures(line).filter(|found| names.contains(&name_in(found)));
        let banner = BANNER.captures(line).and_then(|found| found.get(1).or(found.get(2)));
        let command = match (&prompt, banner.filter(|it| is_read(it.as_str()))) {
            (Some(found), _) => {
                device = name_in(found);
                // The pager's marker is erased by what comes next, which is the prompt only if the reader left.
                let last = replies.last_mut().filter(|_| is_open);
                last.into_iter().for_each(|reply| reply.cut_short = *had_pager || at_pager);
                &found["typed"]
            }
            (None, Some(command)) => command.as_str(),
            (None, None) => {
                let last = replies.last_mut().filter(|_| is_open && !(*had_pager && line.trim().is_empty()));
                last.into_iter().for_each(|reply| reply.output.extend([line, "\n"]));
                at_pager = *had_pager && line.trim().is_empty() || at_pager && line.trim().is_empty();
                continue;
            }
        };
        (is_open, awaits_prompt, at_pager) = (!command.trim().is_empty(), prompt.is_some(), false);
        if is_open {
            replies.push(SavedReply { device: device.clone(), command: command.into(), ..SavedReply::default() });
        }
    }
    // Nothing shows that the log did not end in the middle of this reply.
    replies.last_mut().filter(|_| is_open && awaits_prompt).into_iter().for_each(|reply| reply.cut_short = true);
    // What was typed may be a password, a line of configuration, or a search for a secret.
    replies.retain(|reply| is_read(&reply.command) && !SEARCH.is_match(&reply.command));
    replies.iter_mut().for_each(|reply| reply.output = reply.output.trim_matches('\n').to_owned());
    replies
}

/// A file that holds one reply and no prompt.
pub(super) fn whole_reply(device: &str, command: &str, text: &str) -> SavedReply {
    let lines: Vec<(String, bool)> = text.trim_end().lines().map(shown).collect();
    let cut_short = lines.last().is_some_and(|(line, had_pager)| *had_pager && line.trim().is_empty());
    let output = Vec::from_iter(lines.into_iter().map(|(line, _)| line)).join("\n").trim_matches('\n').to_owned();
    SavedReply { device: device.into(), command: command.into(), output, cut_short, ..SavedReply::default() }
}

fn name_in(prompt: &regex::Captures) -> String {
    ["a", "b", "c"].iter().find_map(|group| prompt.name(group)).map_or("", |name| name.as_str()).to_owned()
}

/// The line as the terminal showed it, and whether a pager's marker stood before it.
fn shown(line: &str) -> (String, bool) {
    let marker = PAGER.find(line).map_or(0, |found| found.end());
    let mut text = String::new();
    for c in ESCAPE.replace_all(&line[marker..], "").chars() {
        match c {
            '\x08' => drop(text.pop()),
            '\x07' => {}
            // Text that passed through mail or a web page.
            '\u{a0}' => text.push(' '),
            _ => text.push(c),
        }
    }
    (text.trim_end().to_owned(), marker > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cut(text: &str) -> Vec<String> {
        let line = |it: SavedReply| format!("{}|{}|{}|{}", it.device, it.command, it.output, it.cut_short);
        replies(text, "file").into_iter().map(line).collect()
    }

    #[test]
    fn a_log_gives_each_device_its_replies_and_marks_those_that_did_not_end() {
        let log = "Password:\nr1>enable\nr1#show run | inc s3cret\nr1#show clockk\x08\n10:00\nr1#sh ip route\nB> 1\n --More-- \x08\x08  \x08\x08two\n\
                   r1#show arp\none\n --More-- \x08\x08  \x08\x08r1#ssh r2\nadmin@r2> show version\nHostname: r2\n";
        let wanted = ["r1|show clock|10:00|false", "r1|sh ip route|B> 1\ntwo|false", "r1|show arp|one|true"];
        assert_eq!(cut(log), [&wanted[..], &["r2|show version|Hostname: r2|true"]].concat());
    }

    #[test]
    fn a_support_dump_is_cut_at_its_banners() {
        let dump = "------ show version ------\n\nOS 1\n------ Mempool ------\n`show clock`\n10:00\n";
        assert_eq!(cut(dump), ["file|show version|OS 1\n------ Mempool ------|false", "file|show clock|10:00|false"]);
    }
}
