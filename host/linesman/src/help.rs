//! The commands in `linesman help`, grouped by job.

use std::fmt::Write;

use clap::Command;

const GROUPS: [(&str, &str); 8] = [
    ("Get started", "demo init device doctor"),
    ("Find a fault", "investigate case run locate path collect source changes"),
    ("Watch the network", "baseline assert discover topology alert outbox channel"),
    ("Change it, or stop", "change stop start"),
    ("Evidence and safety", "evidence policy credential egress capture"),
    ("Run the service", "serve reload user token backup restore fleet"),
    ("Models and plugins", "model mcp plugin harness"),
    ("Test and develop", "lab eval generate"),
];

/// clap has headings for options, and none for commands.
pub fn grouped(cli: Command) -> Command {
    let (styles, mut list) = (cli.get_styles(), String::new());
    let (heading, literal) = (styles.get_header(), styles.get_literal());
    for (title, names) in GROUPS {
        let _ = writeln!(list, "{heading}{title}:{heading:#}");
        for command in names.split(' ').filter_map(|name| cli.find_subcommand(name)) {
            let about = command.get_about().unwrap_or_default();
            let _ = writeln!(list, "  {literal}{:<12}{literal:#} {about}", command.get_name());
        }
        list.push('\n');
    }
    let options = format!("{heading}Options:{heading:#}\n{{options}}{{after-help}}");
    cli.help_template(format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{list}{options}"))
}

#[test]
fn each_command_is_in_one_group() {
    for command in <crate::Cli as clap::CommandFactory>::command().get_subcommands() {
        let listed = GROUPS.iter().flat_map(|(_, names)| names.split(' ')).filter(|name| *name == command.get_name());
        assert_eq!(listed.count(), 1, "{}", command.get_name());
    }
}
