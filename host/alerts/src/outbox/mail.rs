//! Sending a message by SMTP.

use lettre::address::Envelope;
use lettre::message::Mailbox;
use lettre::message::header::{ContentType, HeaderName, HeaderValue};
use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::client::{Certificate, CertificateStore, Tls, TlsParameters};
use lettre::transport::smtp::extension::ClientId;
use lettre::transport::smtp::response::Category;
use lettre::{AsyncSmtpTransport, AsyncTransport, Tokio1Executor};
use linesman_core::Digest;
use linesman_core::text::shorten;
use linesman_site::config::{Channel, MailTls};
use secrecy::ExposeSecret;
use url::Url;

use super::courier::{Failure, authorities, secret};
use super::{Message, wording};

/// The sender and the recipients, or the key that is wrong and why.
pub(super) fn parties(channel: &Channel) -> Result<(Mailbox, Vec<Mailbox>), String> {
    let read = |key: &str, text: &str| {
        let advice = "is not one mail address; write noc@example.net, and several as a list in [brackets]";
        text.parse::<Mailbox>().map_err(|_| format!("{key}: {:?} {advice}", shorten(text, 80)))
    };
    let to = channel.to.iter().map(|text| read("to", text)).collect::<Result<_, _>>()?;
    Ok((read("from", channel.from.as_deref().unwrap_or_default())?, to))
}

pub(super) async fn send(channel: &Channel, message: &Message, link: Option<&Url>) -> Result<(), Failure> {
    let (from, to) = parties(channel)?;
    let (letter, transport) = (compose(message, link, &from, &to)?, transport(channel, &from).await?);
    let post = async |to: &[Mailbox]| {
        let envelope = Envelope::new(Some(from.email.clone()), to.iter().map(|to| to.email.clone()).collect());
        let sent = transport.send_raw(&envelope.map_err(|error| error.to_string())?, &letter).await;
        Ok::<_, String>(sent.err())
    };
    let Some(error) = post(&to).await? else { return Ok(()) };
    let failure = Failure { is_final: error.is_permanent(), ..format!("the mail server: {error}").into() };
    if to.len() == 1 || !failure.is_final || error.status().is_none_or(|code| code.category != Category::MailSystem) {
        return Err(failure);
    }
    // One address that is gone must not keep the report from the others.
    let mut missed = Vec::new();
    for one in &to {
        missed.extend(post(std::slice::from_ref(one)).await?.map(|_| one.email.to_string()));
    }
    match missed.len() {
        0 => Ok(()),
        all if all == to.len() => Err(failure),
        _ => Err(Failure { why: format!("it reached all but {}; {}", missed.join(", "), failure.why), ..failure }),
    }
}

fn compose(message: &Message, link: Option<&Url>, from: &Mailbox, to: &[Mailbox]) -> Result<Vec<u8>, String> {
    let domain = from.email.domain();
    let header = |name, value: &str| HeaderValue::new(HeaderName::new_from_ascii_str(name), value.to_owned());
    let mut builder = lettre::Message::builder()
        .from(from.clone())
        .subject(wording::subject(message))
        .date(message.created_at.into())
        .message_id(Some(format!("<{}@{domain}>", message.id)))
        .raw_header(header("Auto-Submitted", "auto-generated"))
        .header(ContentType::TEXT_PLAIN);
    if let Some(case) = message.case {
        // Threads a case's messages. The checkpoint's first line keeps two sites' cases apart.
        let site = Digest::of(message.checkpoint.lines().next().unwrap_or_default()).short();
        builder = builder.references(format!("<{case}.{site}@{domain}>"));
    }
    let letter = to.iter().cloned().fold(builder, |builder, to| builder.to(to)).body(wording::letter(message, link));
    letter.map(|letter| letter.formatted()).map_err(|error| error.to_string())
}

async fn transport(channel: &Channel, from: &Mailbox) -> Result<AsyncSmtpTransport<Tokio1Executor>, String> {
    let host = channel.host.clone().unwrap_or_default();
    let parameters = || {
        let wrong = |error| format!("TLS cannot be set up ({error}); check ca_file");
        let mut builder = TlsParameters::builder(host.clone());
        if let Some(pem) = authorities(channel)? {
            let roots = Certificate::from_pem(pem.as_bytes()).map_err(wrong)?;
            builder = builder.certificate_store(CertificateStore::None).add_root_certificate(roots);
        }
        builder.build().map_err(wrong)
    };
    let tls = match channel.tls {
        Some(MailTls::None) => Tls::None,
        Some(MailTls::Implicit) => Tls::Wrapper(parameters()?),
        Some(MailTls::Starttls) | None => Tls::Required(parameters()?),
    };
    let mut builder = AsyncSmtpTransport::<Tokio1Executor>::builder_dangerous(&host)
        .port(channel.port.unwrap_or_default())
        // Relays refuse the default, which is the loopback address.
        .hello_name(ClientId::Domain(from.email.domain().to_owned()))
        .tls(tls)
        .timeout(Some(channel.timeout));
    if let Some((name, password)) = channel.username.clone().zip(secret("password", channel.password.as_ref()).await?) {
        builder = builder.credentials(Credentials::new(name, password.expose_secret().to_owned()));
    }
    Ok(builder.build())
}
