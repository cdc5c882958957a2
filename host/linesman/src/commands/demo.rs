//! `linesman demo`: a recorded incident, investigated by the real thing.

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::process::Stdio;

use anyhow::Context as _;
use clap::Args;
use linesman_core::{Device, Report};
use linesman_investigate::{Asker, NewCase, Pace, maps};
use linesman_lab::Recording;
use linesman_lab::recording::{DEMO, UNSAFE_FIX};
use linesman_server::identity::NewToken;
use linesman_server::{Attachment, Caller, Owner, Role, Serving};
use linesman_site::config::ASSERTIONS_FILE;
use linesman_state::Checking;
use linesman_store::{PublicKey, Store};

use super::investigate::{ReportOutput, show_progress};
use crate::context::Context;
use crate::exit::{DONE, Exit, usage};
use crate::output::{FAINT, STRONG, paint};

#[derive(Args)]
pub struct Demo {
    /// A recorded scenario; `linesman lab list` names them
    #[arg(default_value = DEMO, hide_default_value = true)]
    scenario: String,
    /// Open the console on it, and stay until interrupted
    #[arg(long, conflicts_with_all = ["json", "format"])]
    web: bool,
    #[command(flatten)]
    output: ReportOutput,
}

impl Demo {
    pub async fn run(self) -> Exit {
        let name = if self.scenario == "unsafe-fix" { UNSAFE_FIX } else { &self.scenario };
        let recording = Recording::embedded(name).map_err(usage)?;
        let Recording { software, recorded_at, question, .. } = &recording;
        let day = recorded_at.strftime("%Y-%m-%d");
        note!(
            "{}",
            paint(FAINT, format_args!("This is a recording of a lab of real routers ({software}), made on {day}."))
        );
        note!(
            "{}",
            paint(
                FAINT,
                "It is served over SSH on loopback. The gate, plugins, planner, log and verifier run for real."
            )
        );
        note!("\n{}\n", paint(STRONG, question));

        let served = if self.web { recording.serve_in_a_loop().await? } else { recording.serve().await? };
        let investigate = async |attachment: &Attachment| {
            let owner = attachment.owner().context("another process took the demo's site")?;
            let new = NewCase { question: question.clone(), ..NewCase::default() };
            let id = owner.cases.open(new, Asker { pace: Pace::Instant, .."demo".into() }).await?;
            let (progress, mut entries) = tokio::sync::mpsc::unbounded_channel();
            let show = async {
                while let Some(entry) = entries.recv().await {
                    show_progress(&entry);
                }
            };
            let report = tokio::join!(owner.cases.run(id, Some(progress)), show).0?;
            Ok((keep_evidence(&owner.store, &report), owner.store.public_key().clone(), report))
        };
        let context = Context::new(Some(served.site_dir().to_owned()));
        let (bundle, key, report) = context.attached(investigate).await?;
        note!();
        if self.web {
            return super::serve::serve(&context, Some((Ipv4Addr::LOCALHOST, 0).into()), async |serving| {
                invite(serving, &report).await
            })
            .await;
        }
        self.output.print(&report)?;
        if let Some(change) = report.changes.first() {
            let received = served.received();
            let writes = received.iter().filter(|line| change.lines.contains(line)).count();
            note!(
                "\nThe devices received {} commands, and {writes} of the lines of {}. Only a person can approve it.",
                received.len(),
                change.id
            );
        }
        print_next_steps(&bundle.context("cannot save the demo's evidence")?, &key);
        DONE
    }
}

/// The token is in the address's fragment, which a browser sends nowhere.
async fn invite(serving: &Serving, report: &Report) -> anyhow::Result<()> {
    furnish(&serving.owner()).await?;
    let new = NewToken { name: "demo".into(), role: Role::Admin, groups: Vec::new(), expires: Some("1d".into()) };
    let token = serving.owner().identities.create_token(new, &Caller::this_user()).await?.token;
    let address = format!("{}/#/cases/{}?token={token}", serving.url(), report.id);
    say!("{address}")?;
    note!("The console is at that address until Ctrl-C. A command that was not recorded fails, and says so.");
    if ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| std::env::var_os(name).is_some()) {
        // Whoever has no browser to open has the address.
        let _ =
            tokio::process::Command::new("xdg-open").arg(address).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    }
    Ok(())
}

/// Gives the console a map, a baseline and assertions to show, as far as the recording has the replies.
async fn furnish(owner: &Owner) -> anyhow::Result<()> {
    let (inventory, request) = (&owner.site.inventory, Caller::this_user().request("for the demo"));
    maps::discover(&owner.store, owner.access.network(), &[], request.clone(), |_| {}).await?;
    owner.sources.take_baseline("incident", &Vec::from_iter(inventory.devices()), &request).await?;
    let hosts = Vec::from_iter(inventory.devices().iter().filter(|row| row.role.as_deref() == Some("host")));
    let reaches = |pair: &[&Device]| {
        let (from, to) = (&pair[0].name, &pair[1].name);
        format!("[[assert]]\nname = '{from}-to-{to}'\nreaches = {{ from = '{from}', to = '{to}' }}\n")
    };
    let assertions =
        String::from_iter(hosts.windows(2).map(reaches)) + "[[assert]]\nname = 'sessions'\naudit = 'sessions'\n";
    std::fs::write(owner.site.dir.join(ASSERTIONS_FILE), assertions)?;
    owner.state.check(&Checking::default(), inventory.clone(), &request).await?;
    Ok(())
}

/// The demo's site goes when the demo ends, so its evidence is left as a bundle.
fn keep_evidence(store: &Store, report: &Report) -> anyhow::Result<PathBuf> {
    let mut file = tempfile::Builder::new().prefix("linesman-demo-").suffix(".bundle").tempfile()?;
    store.export(Some(report.id), &mut file)?;
    Ok(file.keep()?.1)
}

fn print_next_steps(bundle: &std::path::Path, key: &PublicKey) {
    // As it was called, since after `cargo run` it is not on the PATH.
    let linesman = std::env::args().next().unwrap_or_else(|| "linesman".to_owned());
    note!("\n{}", paint(STRONG, "Verify the evidence, anywhere and offline:"));
    note!("  {linesman} evidence verify {} \\\n      --key {key}", bundle.display());
    note!("\n{}", paint(STRONG, "Point Linesman at your own devices:"));
    note!("  {linesman} init mysite && export LINESMAN_SITE=mysite");
    note!(
        "  {}",
        paint(FAINT, "# list the devices in mysite/inventory.csv, and a read-only account in mysite/site.toml")
    );
    note!("  {linesman} device trust --all");
    note!("  {linesman} device check");
    note!("  {linesman} investigate \"10.1.0.5 cannot reach 10.3.0.9\"");
}
