//! A configuration in braces, as the `set` lines that say the same.

use linesman_plugin::{Parsed, Reply, Span};

const INACTIVE: &str = "inactive: ";

/// The `set` lines, and where their parts stand in the reply.
#[derive(Default)]
pub struct Flattened {
    pub text: String,
    /// Each part's place in `text`, and its start in the reply.
    parts: Vec<(Span, usize)>,
    /// Where each line starts in `text`, and where its own statement stands in the reply.
    lines: Vec<(usize, Span)>,
    is_unbalanced: bool,
}

impl Flattened {
    pub fn of(reply: Reply<'_>) -> Self {
        let deactivated: Vec<&str> = reply.lines().filter_map(|(_, line)| line.strip_prefix("deactivate ")).collect();
        let is_deactivated = |statement: &str| {
            let under = |path: &&str| statement.strip_prefix("set ")?.strip_prefix(path.trim_end());
            deactivated.iter().filter_map(under).any(|rest| rest.is_empty() || rest.starts_with(' '))
        };
        let (mut flat, mut open) = (Self::default(), Vec::<&str>::new());
        let (mut in_comment, mut in_quotes) = (false, false);
        for (_, line) in reply.lines() {
            let mut line = line.trim();
            if !in_quotes {
                in_comment |= line.starts_with("/*");
                if in_comment || line.starts_with('#') {
                    in_comment &= !line.contains("*/");
                    continue;
                }
                line = line.split_once("; ## ").map_or(line, |(statement, _)| &line[..=statement.len()]);
            }
            // The later lines of a text in quotes, such as a banner, are no statements.
            let quotes = line.matches('"').count() - line.matches("\\\"").count();
            let was_in_quotes = in_quotes;
            in_quotes ^= quotes % 2 == 1;
            if was_in_quotes || line.is_empty() || line.starts_with("deactivate ") || is_deactivated(line) {
                continue;
            }
            if line == "}" {
                flat.is_unbalanced |= open.pop().is_none();
                continue;
            }
            let block = line.split(" ## ").next().and_then(|line| line.strip_suffix(" {")).filter(|_| !in_quotes);
            let statement = block.or(line.strip_suffix(';')).unwrap_or(line);
            let statement = statement.strip_prefix("protect: ").unwrap_or(statement);
            if !open.iter().chain([&statement]).any(|it| it.starts_with(INACTIVE)) {
                let is_set_already = open.is_empty() && block.is_none() && !line.ends_with(';');
                flat.push(reply, (!is_set_already).then_some(&open), statement);
            }
            open.extend(block.map(|_| statement));
        }
        flat.is_unbalanced |= !open.is_empty() || in_quotes;
        flat
    }

    fn push(&mut self, reply: Reply<'_>, enclosing: Option<&Vec<&str>>, statement: &str) {
        self.lines.push((self.text.len(), reply.span_of(statement).unwrap_or_default()));
        self.text.extend(enclosing.map(|_| "set "));
        for part in enclosing.into_iter().flatten().chain([&statement]) {
            let start = self.text.len();
            self.parts.push((start..start + part.len(), reply.span_of(part).unwrap_or_default().start));
            self.text.extend([part, " "]);
        }
        self.text.pop();
        self.text.push('\n');
    }

    /// Moves the spans of what was parsed from `text` to the reply.
    pub fn restore(&self, mut parsed: Parsed) -> Parsed {
        for row in &mut parsed.rows {
            row.span = self.statements(&row.span);
            row.value_spans.values_mut().for_each(|span| *span = self.exactly(span));
        }
        parsed.not_understood.iter_mut().for_each(|span| *span = self.statements(span));
        if self.is_unbalanced {
            parsed.incomplete = Some("the configuration's braces or quotes do not pair up".into());
        }
        parsed
    }

    fn statements(&self, span: &Span) -> Span {
        let at = |place: usize| self.lines[self.lines.partition_point(|(start, _)| *start <= place) - 1].1.clone();
        at(span.start).start..at(span.end.saturating_sub(1).max(span.start)).end
    }

    fn exactly(&self, span: &Span) -> Span {
        match self.parts[..self.parts.partition_point(|(part, _)| part.start <= span.start)].last() {
            Some((part, start)) if span.end <= part.end => {
                start + span.start - part.start..start + span.end - part.start
            }
            _ => self.statements(span),
        }
    }
}
