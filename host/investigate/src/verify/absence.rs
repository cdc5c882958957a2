//! Whether something is really not there.

use ipnet::IpNet;
use linesman_core::Outcome;
use linesman_core::listing::is_listing;
use linesman_core::text::shorten;
use linesman_core::token::{Form, Term, tokens};

use super::{Doubt, Proof, Source, require_success, term};

/// What a claim of absence covers.
#[derive(Debug, Default)]
pub(crate) struct Extent {
    pub devices: Vec<String>,
    pub vrfs: Vec<String>,
}

pub(crate) fn absent(subject: &str, sources: &[Source], extent: &Extent) -> Result<Proof, Doubt> {
    let wanted = term("subject", subject)?;
    let subject = shorten(subject, 60);
    if sources.is_empty() {
        return Err("absence needs the evidence id of a whole, successful reply".to_owned().into());
    }
    // A filter is applied on the box, and the record holds the whole reply.
    let bears = |source: &&Source| !asks_for_another(&wanted, source.command.split('|').next().unwrap_or_default());
    let bearing: Vec<&Source> = sources.iter().filter(bears).collect();
    for &source in sources {
        let Source { evidence, device, .. } = source;
        require_success(source)?;
        // A lookup may come with another, as that of a route comes with that of the default route.
        if !bearing.iter().any(|other| other.device == device) {
            return Err(format!("{evidence} asked about something other than {subject:?}").into());
        }
        if let Some(line) = source.text.lines().find(|line| wanted.is_in(&line.replace("\\/", "/"))) {
            let why = format!("{subject:?} is in {evidence}");
            return Err(Doubt { why, nearest: Some(shorten(line.trim(), 200).into_owned()) });
        }
        if source.outcome == Outcome::Data && !is_listing(source.command, source.text) {
            return Err(format!("{evidence} is not recognisably the listing of its command, and may be a refusal, so it shows no absence").into());
        }
    }
    for device in &extent.devices {
        let own: Vec<&Source> = bearing.iter().copied().filter(|source| source.device == device).collect();
        if own.is_empty() {
            return Err(format!(
                "the claim covers {device}, but cites no whole, successful reply from it; \
                 cite one, or name in `devices` only those that answered"
            )
            .into());
        }
        if let Some(vrf) = extent.vrfs.iter().find(|vrf| !own.iter().any(|source| reads_vrf(source.command, vrf))) {
            return Err(format!(
                "the claim covers VRF {:?}, but no cited command on {device} read it",
                shorten(vrf, 60)
            )
            .into());
        }
    }
    Ok(Proof { excerpt: Vec::new(), rise: None })
}

/// A lookup of one address is no list of the others.
fn asks_for_another(subject: &Term, command: &str) -> bool {
    let network = |form: &Form| match form {
        Form::Address(address) => Some(IpNet::from(*address)),
        Form::Prefix(prefix) => Some(prefix.trunc()),
        _ => None,
    };
    let within = |asked: &Form| {
        let mut nets = subject.forms().iter().filter_map(network);
        network(asked).is_some_and(|asked| nets.any(|net| asked.contains(&net) || net.contains(&asked)))
    };
    !subject.is_in(command) && tokens(command).iter().any(|token| subject.has_rival(token) && !within(&token.form))
}

fn reads_vrf(command: &str, vrf: &str) -> bool {
    let words: Vec<&str> = command.split_whitespace().collect();
    let named = words.windows(2).find(|pair| pair[0].eq_ignore_ascii_case("vrf")).map(|pair| pair[1]);
    match named {
        Some(named) => named == vrf || named == "all" || named == "*",
        None => vrf == "default" || words.iter().any(|word| word.split('.').next() == Some(vrf)),
    }
}
