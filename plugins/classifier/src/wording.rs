//! What a single line says: by the platform's rules, then the shell's errors, the site's patterns and plain English.

use linesman_plugin::{Problem, Verdict};
use serde::Deserialize;

use crate::cued::{Cued, Searched};

/// No message is longer, and it bounds the cost of a pattern.
const LONGEST_MESSAGE: usize = 400;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    /// It looks like an error, but is the answer.
    Data,
    Rejected,
    Denied,
    Unavailable,
    /// It is marked as an error, in words that no rule knows.
    Failed,
    Unclear,
    Empty,
    Heading,
    /// It has the words of an error, and the shape or the place of a record.
    Quoted,
}

impl Meaning {
    /// Whether it is about the command itself, and so never part of a good reply.
    pub fn refuses(self) -> bool {
        matches!(self, Self::Rejected | Self::Denied)
    }

    pub fn rejection(self, line: &str) -> Verdict {
        let kind = match self {
            Self::Denied => "denied",
            Self::Unavailable => "not available",
            _ => "not accepted",
        };
        Verdict::Rejected(format!("{kind}: {}", line.chars().take(200).collect::<String>()))
    }
}

/// Errors of shells and of the programs that they start. A device of any platform may land a user in one.
const SHELL: [(Meaning, &str); 7] = [
    (Meaning::Denied, r"(?i)^sudo: |^\S+ is not in the sudoers|^sorry, user \S+ (is not allowed|may not)"),
    (
        Meaning::Rejected,
        r"(?i)^(-?[\w/.]+: )?(line \d+: |\d+: )?[^\s:]+: (command )?not found\.?$|^command '.*' not found",
    ),
    (Meaning::Rejected, r"^-?(/\w+)*/?(r?ba|z|k|t?c|d?a|v?ba)?sh: "),
    (
        Meaning::Rejected,
        r"(?i)^[\w/.-]+: (expression syntax|syntax error|too (many|few) arg|undefined variable|no match\.|badly |illegal |ambiguous|unmatched |missing |variable name |(invalid|unrecogni[sz]ed|unknown) (option|argument|operand))",
    ),
    (Meaning::Denied, r"^[a-z/][\w/.-]*: (.*: )?(Permission denied|Operation not permitted)\.?$"),
    (Meaning::Rejected, r"^[a-z/][\w/.-]*: (.*: )?(No such file or directory|Is a directory|Not a directory)\.?$"),
    (
        Meaning::Rejected,
        r"^(Segmentation fault|Killed|Aborted|Bus error|Terminated)( \(core dumped\))?$|^Unmatched \S+$|^Traceback \(most",
    ),
];

/// What may stand before a message: `%`, `Error:`, `MINOR: CLI #12:` and the like.
const MARK: &str = r"(?i)^(?:%+ ?|\*+ ?|(?:error|err|warning|info|note|notice|failure|failed|minor|major|critical) ?[:-] ?(?:(?-i:[A-Z_]{3,}) (?:#\d+:? )?)?)*";

/// Tried after the mark, in this order. `[^:=]` keeps `name: value` lines out.
const ENGLISH: [(Meaning, &str); 17] = [
    (
        Meaning::Denied,
        r"((\w+\+? ){0,2}authori[sz]ation (has )?(failed|denied|failure|error)|(permission|access|command|request) (is |was )?(denied|rejected|refused))([.!]|$| for | - |: *[a-z]| \(|,)",
    ),
    (
        Meaning::Denied,
        r"(insufficient|not enough|no|inadequate) (user )?(privilege|permission|right|access right)|(you|user( \S+)?|this (command|user)|the (command|user)|command)( is| are| do| does)?( not|n't) (authori[sz]ed|allowed|permitted|have)|(not authori[sz]ed|unauthori[sz]ed( command| user)?|(operation |command )?not (permitted|allowed))([.!]|$| to | for )",
    ),
    (
        Meaning::Rejected,
        r"(invalid|incomplete|ambiguous|unknown|unrecogni[sz]ed|bad|wrong|illegal|missing|unexpected|too many) (input|command|syntax|keyword|parameter|argument|option|token|action)s?( *$|[.!,]| at | detected| found| name| or | \(| '| \x22|:? -|: *[^\d\s]|: *\S*[a-z]|:$)",
    ),
    (
        Meaning::Rejected,
        r"(syntax|parse|parsing|command parse) error( *$|[.,]| while| at | near| before| \(|: *\D)|command (incomplete|not found|not recogni[sz]ed)|no such command|usage: \S",
    ),
    (
        Meaning::Unclear,
        r"no such |[^:=]{0,80}\b(does ?n[o']t|do not) exists?\b|(can ?not|can't|could not|couldn't|unable to) find ",
    ),
    (
        Meaning::Unavailable,
        r"no [^:=]{0,40}\b(process|instance|daemon|service|licen[cs]e|feature|protocol)\b[^:=]{0,30}\b(configured|found|running|enabled|installed|active|available)\b|[^:=]{0,40}\b(process|instance|daemon) (is )?not found",
    ),
    (Meaning::Unavailable, r"no [^:=]{0,60}\b(running|enabled|support|supported)\b[^:=]*$"),
    (
        Meaning::Unavailable,
        r"([^:=]{0,100}(\bnot|n't) (yet |been |currently |globally |being )*(enabled|running|active|activated|configured|supported|started|initiali[sz]ed|licensed|installed|implemented|available|applicable|operational|responding|ready|turned on)\b[^:=]*$)",
    ),
    (
        Meaning::Unavailable,
        r"[^:=]{0,60}\b(is|are|been) (currently |globally |administratively )?(disabled|inactive|unavailable|unsupported|turned off|shut ?down)\b[^:=]*$|([\w-]+ ){1,3}(inactive|disabled|unavailable)( globally)?[.!]?$|unsupported (command|feature|on|platform|operation)|[^:=]{0,60}\b(does ?n[o']t|do not) support\b",
    ),
    (
        Meaning::Unavailable,
        r"(please )?(enable|configure|start) [^:=]{1,60} (first|before)\b|[^:=]{0,60}\b(must|needs? to) be (enabled|configured)|[^:=]{0,40}\b(requires? [^:=]{0,40}licen[cs]e|licen[cs]e (is )?(required|needed))",
    ),
    // A count of nothing.
    (
        Meaning::Empty,
        r"[^:=\d]{0,40}\b(totals?|number of|no\.? of|count|entries|displayed)\b([^\d]|ipv[46])*[\s:=(]0\b([^1-9]|ipv[46])*$",
    ),
    (Meaning::Empty, r"(there (are|is) |found )?0 [a-z][^1-9:=]*$"),
    (Meaning::Empty, r"(there (are|is) (currently )?no|(?-i:No|NO)) ([^o\s]|o[^f]|of\S)([^:=]|::|:[0-9a-f])*:?$"),
    (
        Meaning::Empty,
        r"no [^:=]*\b(found|available|present|exists?|entries|to (show|display))\.?$|[<(\[-]* ?(none|empty|no entries) ?[>)\].-]*$",
    ),
    (
        Meaning::Empty,
        r"[^:=]{0,60}\b((is|are) empty|not in (the )?(routing )?table|(has|have|contains) no (entries|routes|neighbou?rs|members))\.?$|nothing (to (show|display)|found)",
    ),
    (
        Meaning::Empty,
        r"(\S+ )?(route|network|subnet|prefix|group|entry|entries|address|mac( address)?|records?|data|match(es)?)( \S+)? (was |is )?not found",
    ),
    (Meaning::Unclear, r"[^:=]{0,80}\bnot found\b[^:=]*$"),
];

const ERROR_MARK: &str =
    r"(?i)^(%+ ?[a-z][\w']*(-[a-z][a-z]\w*)*[ :.]|%* ?(error|err|failure|fatal|minor|major|critical) ?[:!-] ?[^\d\s])";
const TROUBLE: &str = r"(?i)^[^:=]{0,80}\b(can ?not|can't|could not|couldn't|unable to|failed|failure|try again|timed out|is busy|denied|refused|forbidden|prohibited|not (permitted|allowed|authori[sz]ed|valid)|invalid|an error|internal error|blocked by|restricted to|rejected|please|sorry|contact your|you|your|is not|are not|was not|isn't)\b";
/// AAA servers word their own denials, and may put a name or a label first.
const DENIAL: &str = r"(?i)\b(denied|forbidden|prohibited|unauthori[sz]ed|disallowed|(access|command) (is )?(restricted|blocked|rejected|refused)|not (permitted|allowed|authori[sz]ed)|(may|must) not|no (access|permission|rights)|(insufficient|lacks?|requires?|needs?) (\w+ ){0,2}(privileges?|permissions?|rights|approval))\b";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Data {
    replies: Replies,
    site: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Replies {
    data: Vec<String>,
    rejected: Vec<String>,
    denied: Vec<String>,
    unavailable: Vec<String>,
    unclear: Vec<String>,
    empty: Vec<String>,
    headings: Vec<String>,
    heading_keys: Vec<String>,
    noise: Vec<String>,
}

pub struct Wording {
    particular: Vec<(Meaning, Cued)>,
    noise: Vec<Cued>,
    heading_keys: Vec<String>,
    general: Vec<(Meaning, Cued)>,
    denial: Cued,
}

impl Wording {
    pub fn new(data: &[u8]) -> Result<Self, Problem> {
        let Data { replies, site } =
            if data.is_empty() { Data::default() } else { serde_json::from_slice(data).map_err(Problem::new)? };
        let mut particular = Vec::new();
        for (meaning, name, patterns) in [
            (Meaning::Data, "data", &replies.data),
            (Meaning::Denied, "denied", &replies.denied),
            (Meaning::Unavailable, "unavailable", &replies.unavailable),
            (Meaning::Rejected, "rejected", &replies.rejected),
            (Meaning::Unclear, "unclear", &replies.unclear),
            (Meaning::Empty, "empty", &replies.empty),
            (Meaning::Heading, "headings", &replies.headings),
        ] {
            let compiled = compile(patterns).map_err(|problem| problem.under(name).under("replies"))?;
            particular.extend(compiled.into_iter().map(|pattern| (meaning, pattern)));
        }
        particular.extend(SHELL.map(|(meaning, pattern)| (meaning, Cued::built_in(pattern))));
        let site = compile(&site).map_err(|problem| problem.under("site"))?;
        particular.extend(site.into_iter().map(|pattern| (Meaning::Denied, pattern)));
        let noise = compile(&replies.noise).map_err(|problem| problem.under("noise").under("replies"))?;
        Ok(Self {
            particular,
            noise,
            heading_keys: replies.heading_keys,
            general: general(),
            denial: Cued::built_in(DENIAL),
        })
    }

    pub fn meaning(&self, command: &str, line: &str) -> Option<Meaning> {
        if line.len() > LONGEST_MESSAGE {
            return None;
        }
        let searched = Searched::of(line);
        let first = |rules: &[(Meaning, Cued)]| rules.iter().find(|rule| rule.1.is_match(&searched)).map(|rule| rule.0);
        // A sentence has no columns.
        let is_sentence = || !line.contains("   ") && !line.contains('\t');
        first(&self.particular)
            .or_else(|| is_complaint_of(command, line).then_some(Meaning::Failed))
            .or_else(|| first(&self.general).filter(|meaning| *meaning == Meaning::Empty || is_sentence()))
    }

    /// Whether a sentence has the words of a denial, wherever they stand.
    pub fn hints_at_denial(&self, line: &str) -> bool {
        line.len() <= LONGEST_MESSAGE && !line.contains("   ") && self.denial.is_match(&Searched::of(line))
    }

    pub fn is_noise(&self, command: &str, line: &str) -> bool {
        let before_echo = line.strip_suffix(command).filter(|_| command.contains(' '));
        let is_declared = |line: Searched| self.noise.iter().any(|rule| rule.is_match(&line));
        before_echo.is_some_and(|prompt| prompt.is_empty() || prompt.trim_end().ends_with(['#', '>', '$']))
            || line.len() <= LONGEST_MESSAGE && is_declared(Searched::of(line))
    }

    /// Whether a JSON key says only where the device looked.
    pub fn is_heading_key(&self, key: &str) -> bool {
        self.heading_keys.iter().any(|known| known == key)
    }
}

fn general() -> Vec<(Meaning, Cued)> {
    let english = ENGLISH.map(|(meaning, pattern)| (meaning, Cued::built_in(&format!("{MARK}(?:{pattern})"))));
    let last = [(Meaning::Failed, Cued::built_in(ERROR_MARK)), (Meaning::Unclear, Cued::built_in(TROUBLE))];
    english.into_iter().chain(last).collect()
}

pub fn asks_for_time(command: &str) -> bool {
    command.split(' ').any(|word| word.starts_with("clo") || matches!(word, "date" | "time"))
}

pub fn opens_usage(line: &str) -> bool {
    ["Usage:", "usage:", "Possible completions:", "Traceback ("].iter().any(|opening| line.starts_with(opening))
}

/// Unix programs put their own name before an error.
fn is_complaint_of(command: &str, line: &str) -> bool {
    let program = command.split(' ').find(|word| !matches!(*word, "sudo" | "-n")).unwrap_or_default();
    line.strip_prefix(program).is_some_and(|rest| rest.starts_with(": "))
}

fn compile(patterns: &[String]) -> Result<Vec<Cued>, Problem> {
    let compiled = patterns.iter().enumerate().map(|(at, pattern)| {
        Cued::checked(pattern).map_err(|error| Problem::new(format!("{pattern:?} is not a pattern: {error}")).under(at))
    });
    compiled.collect()
}

#[test]
fn no_cue_hides_a_match() {
    let Wording { particular, general, denial, .. } = Wording::new(b"").unwrap();
    for rule in particular.into_iter().chain(general).map(|(_, rule)| rule).chain([denial]) {
        for line in include_str!("replies.txt").lines().flat_map(|line| line.split("\\n")).map(str::trim) {
            assert_eq!(rule.is_match(&Searched::of(line)), rule.regex().is_match(line), "{line}");
        }
    }
}
