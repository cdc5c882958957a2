//! From datagrams to stored blocks, for exporters that the site knows.

use std::collections::HashMap;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use linesman_site::config::Flows;
use tokio_util::sync::CancellationToken;

use super::exporters::{Decoded, Exporters};
use super::record::{self, BLOCK_RECORDS, Record};
use crate::hub::Hub;
use crate::received::{Frame, Inbox, Intake, Ledger, LossKind, Medium, Segments, Senders, datagrams};

const NAMES_OF_A_NODE: usize = 2048;
const NAME_BYTES: usize = 64;

struct Collector {
    inbox: Arc<Inbox>,
    senders: Senders,
    exporters: Exporters,
}

/// Binds the ports, and returns the work.
pub(crate) async fn start(
    hub: &Hub,
    settings: &Flows,
    stopping: CancellationToken,
) -> Result<BoxFuture<'static, ()>, String> {
    let (inbox, senders) = (hub.flows.clone(), Senders::new(hub, Medium::Flows, &settings.senders, &[]).await?);
    let sockets = datagrams::bind(Medium::Flows, &settings.udp).await?;
    let segments = inbox.open(settings.max_size, settings.keep)?;
    let collector = Collector { inbox: inbox.clone(), senders, exporters: Exporters::default() };
    Ok(datagrams::receive(inbox, sockets, (collector, segments), stopping).boxed())
}

impl Intake for Collector {
    fn take(&mut self, frames: Vec<Frame>, segments: &mut Segments) {
        let Some(arrived) = frames.iter().map(|frame| frame.received_at).max() else { return };
        let mut waiting: HashMap<&str, Vec<Record>> = HashMap::new();
        let mut write = |node: &str, records: &[Record]| {
            let blocks = records.chunks(BLOCK_RECORDS).map(|chunk| (arrived, record::block(node, arrived, chunk)));
            let written = segments.append(blocks);
            self.inbox.update(|ledger| match written {
                Ok(()) => ledger.stored += records.len() as u64,
                Err(_) => ledger.lose(LossKind::Unwritten, Some(node), None, 1),
            });
        };
        for frame in frames {
            let Some((node, decoded)) = read(&frame, &self.senders, &mut self.exporters, &self.inbox) else { continue };
            let records = waiting.entry(node).or_default();
            records.extend(decoded.records);
            if records.len() >= BLOCK_RECORDS {
                write(node, &records.drain(..records.len() / BLOCK_RECORDS * BLOCK_RECORDS).collect::<Vec<_>>());
            }
        }
        waiting.into_iter().for_each(|(node, records)| write(node, &records));
    }
}

fn read<'a>(
    frame: &Frame,
    senders: &'a Senders,
    exporters: &mut Exporters,
    inbox: &Inbox,
) -> Option<(&'a str, Decoded)> {
    let sender = frame.address();
    let lose = |(kind, node)| inbox.update(|ledger| ledger.lose(kind, node, Some(sender), 1));
    // A stranger's bytes reach no parser.
    let datagram = frame.content.as_ref().ok().filter(|_| senders.knows(sender) && !frame.is_cut);
    let datagram = datagram.ok_or_else(|| lose(senders.unread(sender, LossKind::Oversized))).ok()?;
    let decoded = exporters.read((sender, frame.sender.port()).into(), datagram, record::second(frame.received_at));
    let node = senders.node(sender, decoded.agent.map(|agent| agent.to_string()).as_deref()).map_err(lose).ok()?;
    inbox.update(|ledger| {
        if !decoded.records.is_empty() || decoded.losses.iter().all(|(kind, _)| *kind != LossKind::Malformed) {
            ledger.hear(node, frame.received_at);
        }
        decoded.losses.iter().for_each(|(kind, count)| ledger.lose(*kind, Some(node), Some(sender), *count));
        learn_names(ledger, node, &decoded);
    });
    Some((node, decoded))
}

fn learn_names(ledger: &mut Ledger, node: &str, decoded: &Decoded) {
    for (index, name) in &decoded.names {
        let (known, name) = (ledger.interfaces.entry(node.to_owned()).or_default(), name.trim_matches(['\0', ' ']));
        let is_a_name = (1..=NAME_BYTES).contains(&name.len()) && name.chars().all(|c| c.is_ascii_graphic());
        if is_a_name && known.get(index).map_or(known.len() < NAMES_OF_A_NODE, |before| before != name) {
            // A port that was made anew has another index.
            known.retain(|_, other| other != name);
            known.insert(*index, name.to_owned());
        }
    }
}
