//! Every threshold that the procedures use.

use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Packets in a probe. Fifty miss a loss of 10% once in two hundred times.
    pub probe_packets: u32,
    /// Bytes of IP in a full-size probe.
    pub full_size: u32,
    /// A probe that loses fewer packets than this, but some, is sent again before it is believed.
    pub lost_packets: u32,
    /// An inventory of up to this many nodes is mapped whole. A larger one is mapped outward from the question.
    pub survey_nodes: usize,
    /// The most nodes that are asked for their addresses, in looking for where one lives.
    pub search_nodes: usize,
    /// Pairs of endpoints to probe when the question leaves a choice.
    pub flows: usize,
    /// Routers that a path or a search for a route may cross.
    pub max_hops: usize,
    /// A link whose carrier changed this often is watched for further changes.
    pub carrier_changes: i64,
    /// How many more times a suspect counter is read.
    pub watch_samples: u32,
    pub sample_seconds: u64,
    /// A BGP session keeps resetting if it dropped this often and is younger than `recent_seconds`.
    pub session_drops: i64,
    pub recent_seconds: i64,
    /// A shaper on the path below this rate is a suspect even when probes are too light to fill it.
    pub slow_bits_per_second: i64,
    /// A link is a suspect for slowness if its fastest round trip takes this long, or its middle one `jitter_ms` longer.
    pub delay_ms: u32,
    pub jitter_ms: u32,
    /// A name server is slow if the fastest of three look-ups takes this long.
    pub slow_lookup_ms: i64,
    /// A discard route with this distance or more only stands in for a route that is missing.
    pub floating_distance: i64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            probe_packets: 50,
            full_size: 1500,
            lost_packets: 2,
            survey_nodes: 32,
            search_nodes: 160,
            flows: 6,
            max_hops: 32,
            carrier_changes: 4,
            watch_samples: 4,
            sample_seconds: 2,
            session_drops: 3,
            recent_seconds: 600,
            slow_bits_per_second: 10_000_000,
            delay_ms: 50,
            jitter_ms: 20,
            slow_lookup_ms: 250,
            floating_distance: 200,
        }
    }
}

impl Settings {
    pub(crate) fn sample_gap(&self) -> Duration {
        Duration::from_secs(self.sample_seconds)
    }
}
