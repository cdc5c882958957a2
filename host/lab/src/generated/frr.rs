//! A router's FRR configuration, as lines that each know their section.

#[derive(Debug, Clone, Default)]
pub(crate) struct Configuration {
    pub(super) lines: Vec<Line>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Line {
    /// The commands that enter its section, outermost first.
    pub section: Vec<String>,
    pub text: String,
}

impl Line {
    pub fn new(section: &[&str], text: impl Into<String>) -> Self {
        Self { section: section.iter().map(|&it| it.to_owned()).collect(), text: text.into() }
    }

    pub fn is_under(&self, start: &str) -> bool {
        self.section.first().is_some_and(|heading| heading.starts_with(start))
    }
}

impl Configuration {
    /// Adds each line of `text` that the section does not have yet.
    pub(super) fn add(&mut self, section: &[&str], text: impl AsRef<str>) {
        for line in text.as_ref().lines().map(|text| Line::new(section, text.trim())) {
            if !self.lines.contains(&line) {
                self.lines.push(line);
            }
        }
    }

    /// The protocols' daemons that it needs.
    pub fn daemons(&self) -> Vec<&'static str> {
        let has = |protocol: &str| {
            let mut headings = self.lines.iter().filter_map(|line| line.section.first()?.strip_prefix("router "));
            headings.any(|heading| heading.split(' ').next() == Some(protocol))
        };
        let daemons = [("ospf", "ospfd"), ("ospf6", "ospf6d"), ("isis", "isisd"), ("bgp", "bgpd")];
        let labels = self.lines.iter().any(|line| line.is_under("mpls ldp")).then_some("ldpd");
        daemons.into_iter().filter(|(protocol, _)| has(protocol)).map(|(_, daemon)| daemon).chain(labels).collect()
    }

    /// What must be in force before the rest is read: isisd would otherwise wait 30 seconds for its second LSP.
    pub fn preamble(&self) -> String {
        let early = self.lines.iter().filter(|line| line.text.starts_with("lsp-gen-interval"));
        Self { lines: early.cloned().collect() }.text()
    }

    /// Lists and maps come before their users. A port has its timers before it joins OSPF, which would otherwise
    /// wait 40 seconds to elect a designated router.
    pub fn text(&self) -> String {
        let mut sections: Vec<&[String]> = Vec::new();
        for line in &self.lines {
            if !sections.contains(&line.section.as_slice()) {
                sections.push(&line.section);
            }
        }
        let rank = |heading: &String| (!heading.starts_with("route-map"), heading == "router ospf");
        sections.sort_by_key(|section| section.first().map(rank));
        let mut text = String::new();
        for section in sections {
            let mut lines = Vec::from_iter(self.lines.iter().filter(|it| it.section == section).map(|it| &it.text));
            lines.sort_by_key(|line| line.starts_with("ip ospf area"));
            let indented = section.iter().enumerate().chain(lines.into_iter().map(|line| (section.len(), line)));
            text.extend(indented.map(|(depth, line)| format!("{:depth$}{line}\n", "")));
            text.extend((0..section.len()).rev().map(|depth| format!("{:depth$}exit\n", "")));
        }
        text
    }
}

/// The command that enters these lines on a running router.
pub(super) fn vtysh(lines: &[&str]) -> String {
    format!("vtysh -c configure{}", String::from_iter(lines.iter().map(|line| format!(" -c '{line}'"))))
}
