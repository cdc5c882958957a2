//! Questions about DHCP and DNS, and ends that are named as the DNS knows them.

use linesman_core::symptom::{Aspect, Complaint, Place, Service, Subject, Symptom};

use super::ends::{Role, mentions_in};
use super::names::Names;
use super::tokens::{Kind, Token, says};
use super::vocabulary::*;

/// The subject, if it is one of these services. Marks what it takes as placed.
pub fn subject_in(tokens: &mut [Token], all: &[Token], complaint: Complaint, names: &Names) -> Option<Subject> {
    let mentions = mentions_in(tokens);
    let is_traffic = says(tokens, REACHING) && mentions.len() > 1;
    let wants_facts =
        all.iter().find(|token| !token.is(COURTESIES)).is_some_and(|token| token.is(ASKING)) || says(all, FACTS);
    if is_traffic || (wants_facts && complaint == Complaint::None && !says(all, "wrong problem issue")) {
        return None;
    }
    let name = tokens.iter().rposition(|token| token.place().is_some() && names.is_dns_name(&token.text));
    let is_given = says(tokens, "get got getting obtain acquire receive handed assigned given");
    let lacks_address = tokens.windows(2).any(|pair| {
        let is_never_given = pair[0].is("get getting") && says(tokens, NEGATIONS);
        (pair[0].is("no an its any") || is_never_given) && pair[1].is("address ip")
    });
    let is_unconfigured = (lacks_address && (is_given || says(tokens, "has have")) && !says(tokens, "mac"))
        || (is_given && says(tokens, "wrong") && says(tokens, "gateway mask netmask"));
    let service = match () {
        () if says(tokens, DHCP) || (is_unconfigured && name.is_none() && mentions.len() < 2) => Service::Dhcp,
        () if says(tokens, "dns resolver nameserver name-server name-resolution nxdomain") => Service::Dns,
        () if says(tokens, DNS) && (name.is_some() || says(tokens, "name")) && !says(tokens, "arp mac") => Service::Dns,
        () => return None,
    };
    let name = name.filter(|_| service == Service::Dns);
    let is_candidate = |at: usize| Some(at) != name && !matches!(tokens[at].place(), None | Some(Place::Name(_)));
    let candidates = mentions.iter().filter(|mention| is_candidate(mention.span.start));
    let asker = candidates.min_by_key(|mention| mention.role == Some(Role::Destination));
    for at in asker.into_iter().flat_map(|mention| mention.span.clone()).chain(name) {
        tokens[at].is_placed |= tokens[at].place().is_some();
    }
    let name = name.map(|at| tokens[at].word.clone());
    Some(Subject::Service { service, at: asker.and_then(|mention| mention.place.clone()), name })
}

/// Keeps a destination's DNS name, also where its first label is a node's, since the name may be what is wrong.
/// Then takes away the aspects that the subject covers.
pub fn refine(symptom: &mut Symptom, all: &[Token], names: &Names) {
    if let Subject::Flow(flow) = &mut symptom.subject {
        let is_named = |token: &&Token| token.place() == flow.to.as_ref() && names.is_dns_name(&token.text);
        if let Some(token) = all.iter().filter(|token| matches!(token.kind, Kind::Place(_))).find(is_named) {
            flow.to = Some(Place::Name(token.word.clone()));
        }
        let asks_of_speed =
            symptom.complaint == Complaint::None && says(all, "slow slower slowness latency delay jitter");
        symptom.aspects.extend(asks_of_speed.then_some(Aspect::Speed));
    }
    let is_named = symptom.flow().is_some_and(|flow| matches!(flow.to, Some(Place::Name(_))));
    let is_served = matches!(symptom.subject, Subject::Service { .. });
    if (is_served || (is_named && !says(all, DHCP))) && !says(all, OTHER_SERVICES) {
        symptom.aspects.retain(|aspect| *aspect != Aspect::Services);
    }
    // That a name has an address does not show that it is the one which was meant.
    if matches!(symptom.subject, Subject::Service { name: Some(_), .. }) && says(all, "wrong incorrect stale old") {
        symptom.aspects.push(Aspect::Intent);
    }
}
