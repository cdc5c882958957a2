//! The flags that give a flow, for every command that opens a case.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, value_parser};
use linesman_core::FlowFields;
use linesman_core::symptom::{Complaint, Protocol};
use serde::de::DeserializeOwned;

#[derive(Args)]
pub struct Packet {
    /// The traffic's protocol [default: tcp if there is a port]
    #[arg(long, ignore_case = true, value_parser = one_of::<Protocol>(["icmp", "tcp", "udp"]))]
    pub protocol: Option<Protocol>,
    /// Its destination port
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    pub port: Option<u16>,
    /// Bytes of IP in a packet
    #[arg(long, value_name = "N")]
    pub size: Option<u32>,
}

#[derive(Args)]
#[command(next_help_heading = "A flow, in place of a question or before what it says")]
pub struct FlowFlags {
    /// Where the traffic starts: a device, an address, a prefix or site:NAME
    #[arg(long, value_name = "PLACE", requires = "to")]
    from: Option<String>,
    /// Where it goes
    #[arg(long, value_name = "PLACE", requires = "from")]
    to: Option<String>,
    #[command(flatten)]
    packet: Packet,
    /// The VRF that it is in
    #[arg(long)]
    vrf: Option<String>,
    /// What is said to be wrong with it [default: nothing, which is a neutral question]
    #[arg(long, ignore_case = true, value_parser = one_of::<Complaint>(["down", "partial", "slow"]))]
    complaint: Option<Complaint>,
}

impl From<FlowFlags> for FlowFields {
    fn from(FlowFlags { from, to, packet: Packet { protocol, port, size }, vrf, complaint }: FlowFlags) -> Self {
        Self { from, to, protocol, port, vrf, size, complaint }
    }
}

/// A type's own words, as its JSON has them.
fn one_of<T: DeserializeOwned + Clone + Send + Sync + 'static>(
    words: [&'static str; 3],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(words).try_map(|word| serde_json::from_value(word.to_lowercase().into()))
}
