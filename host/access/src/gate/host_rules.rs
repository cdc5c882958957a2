//! The words that no plugin, grant or site policy can make the gate send.
//!
//! This is a second fence behind the allow lists. It holds verbs, and knows nothing of which vendor uses which.

use linesman_core::Words;

/// They change state, run other commands or open other sessions, wherever they stand before a read verb.
static WRITE_VERBS: Words = Words::of(
    "
    activate add append apply attach backup batch boot call capture change checkpoint clear commit configure copy
    create deactivate debug del delete destroy disable discard downgrade edit enable erase exec factory-reset
    factoryreset failover fetch flush follow format generate halt import insert install kill load mkdir mkfs modify
    move no poweroff prepend purge reboot redirect release reload remove rename renew replace reset restart restore
    revert rmdir rollback run save send set setup shutdown sniffer start stop switchover tee truncate undebug undo
    uninstall unset update upgrade upload write zeroize",
);

/// They do so as a command's first word.
static WRITE_COMMANDS: Words = Words::of(
    "
    archive ash at awk bash busybox chmod chown config connect cp crontab curl dash dd do doas ed enter env
    eval event expect find fnsysctl ftp guestshell ifdown ifup init insmod killall ksh less ln login logout lua
    modprobe monitor mount mv nano nc ncat nice nohup op passwd perl php pkill process python python2 python3 rlogin rm
    rmmod rsh rsync ruby scp script sed service sftp sh shell shred socat source ssh start-shell su system-view tar
    tclsh tcpdump telnet tftp time timeout tools touch umount vi vim vsh watch wget xargs zsh",
);

/// Whole names of reading programs and menus that happen to begin a word above.
static READ_PROGRAMS: Words = Words::of("ss tc w /log /system /tool");
static READ_VERBS: Words = Words::of("display get info list print show");
/// They act even at the end of a read.
static ACTING_WORDS: Words = Words::of("append clear delete erase flush local-file redirect tee to-file zeroize");
/// They act as the name of a `name=value` argument.
static ACTING_NAMES: Words = Words::of("do file follow follow-only");

/// They send packets to a target.
static PROBE_VERBS: Words = Words::of(
    "
    arping fping hping hping3 mtr nc ncat netcat nping ping ping4 ping6 tcping tcptraceroute tracepath tracepath6
    traceroute traceroute6 tracert tracert6",
);

/// Pipe stages that write, send, run something or never end.
static ACTING_STAGES: Words = Words::of(
    "
    append awk bash compare curl dd diff email file format hold mail nc perl python redirect refresh repeat request
    save script sed sh source tee utility vsh watch write xargs",
);

/// Settings that last only for the session, though they begin with a write verb.
const SESSION_SETTINGS: [&str; 9] = [
    "disable clipaging",
    "environment no more",
    "no page",
    "no pager",
    "no paging",
    "no terminal",
    "set cli",
    "set length",
    "set terminal",
];
/// Runs of steps that only choose what later commands read, though they begin with a write verb.
const CONTEXT_SELECTIONS: [&[&str]; 3] = [&["config global"], &["config vdom"], &["config vdom", "edit {context}"]];
static SESSION_VARIABLES: Words =
    Words::of("COLUMNS LANG LC_ALL LINES PAGER SYSTEMD_COLORS SYSTEMD_PAGER TERM VTYSH_PAGER");

/// No change may hold these, whatever its plugin declares: they restart, wipe, run programs, move files, or decide who
/// may log in.
static NEVER_IN_A_CHANGE: Words = Words::of(
    "
    aaa bash boot copy crypto do erase event exec factory-reset format guestshell halt install key line load login
    management password python radius-server reboot reload replace request restart run scp secret sh shell
    snmp-server ssh start sudo system tacacs-server tclsh telnet tftp user username zeroize",
);

/// The word that `word` is or is short for, if no change may hold it.
pub fn never_in_a_change(word: &str) -> Option<&'static str> {
    let word = word.to_ascii_lowercase();
    NEVER_IN_A_CHANGE.iter().find(|never| *never == word || word.len() > 2 && never.starts_with(&word))
}

fn begun_by(list: &Words, word: &str) -> Option<&'static str> {
    list.iter().find(|listed| *listed == word).or_else(|| list.iter().find(|listed| listed.starts_with(word)))
}

pub fn is_read_verb(word: &str) -> bool {
    READ_VERBS.has(word)
}

/// Whether a verb that sends packets stands before any read verb. A program may be named by its path.
pub fn has_probe_verb<'a>(words: impl IntoIterator<Item = &'a str>) -> bool {
    let words = words.into_iter().flat_map(|word| word.split('/')).map(str::to_ascii_lowercase);
    words.take_while(|word| !is_read_verb(word)).any(|word| PROBE_VERBS.has(&word))
}

/// The word that makes this command more than a read, if there is one.
pub fn write_in<'a>(words: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let words: Vec<String> = words.into_iter().map(str::to_ascii_lowercase).collect();
    if only_knocks(&words.iter().map(String::as_str).collect::<Vec<_>>()) {
        return None;
    }
    let mut words = words.iter().map(String::as_str).skip_while(|word| matches!(*word, "sudo" | "-n"));
    // `wg` begins `wget`, but is a program of its own. Its other forms write, or print keys.
    if words.clone().eq(["wg", "show"]) {
        return None;
    }
    let Some(first) = words.next() else { return Some("sudo".into()) };
    let path: Vec<&str> = first.split('/').filter(|part| !part.is_empty()).collect();
    // A program may be named by its path.
    let program = path.last().copied().filter(|name| !READ_PROGRAMS.has(first) && !READ_PROGRAMS.has(name));
    if let Some(verb) =
        program.and_then(|word| begun_by(&WRITE_VERBS, word).or_else(|| begun_by(&WRITE_COMMANDS, word)))
    {
        return Some(verb.to_owned());
    }
    let mut reading = false;
    for word in path.into_iter().chain(words) {
        let name = word.split_once('=').map(|(name, _)| name);
        let acts = match name {
            Some(name) => ACTING_NAMES.has(name),
            None if reading => ACTING_WORDS.has(word) || word.starts_with("clear-") || word.starts_with("clear_"),
            None => WRITE_VERBS.has(word.trim_start_matches('-')),
        };
        if acts {
            return Some(word.to_owned());
        }
        reading |= is_read_verb(word);
    }
    None
}

/// The one form of `nc` that is a probe: it opens one TCP port, sends nothing and ends.
fn only_knocks(words: &[&str]) -> bool {
    let has_no_option_or_range = |arguments: &[&str]| arguments.iter().all(|word| !word.contains(['-', ',']));
    match *words {
        ["nc", "-nvz", "-w", wait, address, port] => has_no_option_or_range(&[wait, address, port]),
        ["nc", "-nvz", "-w", wait, "-s", from, address, port] => has_no_option_or_range(&[wait, from, address, port]),
        _ => false,
    }
}

/// The same for a command that prepares a session.
pub fn write_in_login(words: &[&str]) -> Option<String> {
    let begins = |setting: &str| words.starts_with(&setting.split(' ').collect::<Vec<_>>());
    let raises_privilege =
        matches!(words, ["enable"]) || matches!(words, ["enable", level] if level.parse::<u8>().is_ok());
    let is_variable = |word: &&str| word.split_once('=').is_some_and(|(name, _)| SESSION_VARIABLES.has(name));
    let sets_variables = matches!(words, ["export", rest @ ..] if !rest.is_empty() && rest.iter().all(is_variable));
    if raises_privilege || sets_variables || words == ["cli"] || SESSION_SETTINGS.into_iter().any(begins) {
        return None;
    }
    write_in(words.iter().copied()).or_else(|| (words.first() == Some(&"export")).then(|| "export".into()))
}

/// Whether the last of these steps ends a run that only selects a context.
pub fn selects_context(steps: &[String]) -> bool {
    let steps: Vec<&str> = steps.iter().map(String::as_str).collect();
    CONTEXT_SELECTIONS.iter().any(|run| steps.ends_with(run))
}

/// The acting pipe stage that `word` names or is short for.
pub fn acting_stage(word: &str) -> Option<&'static str> {
    begun_by(&ACTING_STAGES, &word.to_ascii_lowercase())
}
