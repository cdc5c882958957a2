//! A message in each channel's form. Its title and lines go only where nothing reads them as markup.

use serde_json::{Value, json};
use url::Url;

use super::Message;

/// Teams refuses a card of about 28 kB, and escapes can make a text several times longer.
const CHAT_BYTES: usize = 12_000;
/// Slack takes 3000 characters in a section, and 50 blocks.
const SECTION_BYTES: usize = 2900;

pub(super) fn webhook(message: &Message, link: Option<&Url>, report: Option<Value>) -> Value {
    let Message { id, event, title, lines, case, devices, change, priority, checkpoint, created_at, .. } = message;
    json!({"id": id, "event": event, "created_at": created_at, "priority": priority, "case": case, "devices": devices,
        "change": change, "title": title, "lines": lines, "url": link, "checkpoint": checkpoint, "report": report})
}

pub(super) fn slack(message: &Message, link: Option<&Url>) -> Value {
    let escaped = |text: &str| inert(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let plain = |text: &str| json!({"type": "plain_text", "text": text, "emoji": false});
    let mut sections: Vec<String> = Vec::new();
    for line in chat_lines(message, escaped) {
        match sections.last_mut().filter(|section| section.len() + line.len() < SECTION_BYTES) {
            Some(section) => *section += &format!("\n{line}"),
            None => sections.push(line),
        }
    }
    let title = escaped(&message.title);
    let mut blocks = vec![match title.chars().count() {
        ..=150 => json!({"type": "header", "text": plain(&title)}),
        _ => json!({"type": "section", "text": plain(&title)}),
    }];
    blocks.extend(sections.iter().map(|section| json!({"type": "section", "text": plain(section)})));
    let link = link.map(|link| format!("<{}|{}>", link.as_str().replace('&', "&amp;"), link_text(message)));
    blocks.extend(
        link.map(|link| json!({"type": "section", "text": {"type": "mrkdwn", "text": link, "verbatim": true}})),
    );
    blocks.push(json!({"type": "context", "elements": [plain(&footer(message))]}));
    json!({"text": title, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false, "blocks": blocks})
}

/// An Adaptive Card. A `TextBlock` would read Markdown, and a `TextRun` reads only `{{DATE(...)}}` and the like.
pub(super) fn teams(message: &Message, link: Option<&Url>) -> Value {
    let escaped = |text: &str| inert(text).replace("{{", "{ {").replace("{{", "{ {");
    let block = |run: Value| json!({"type": "RichTextBlock", "inlines": [run]});
    let title = json!({"type": "TextRun", "text": escaped(&message.title), "weight": "Bolder", "size": "Medium"});
    let mut body = vec![block(title)];
    body.extend(chat_lines(message, escaped).iter().map(|line| block(json!({"type": "TextRun", "text": line}))));
    body.push(block(json!({"type": "TextRun", "text": footer(message), "size": "Small", "isSubtle": true})));
    let open = link.map(|link| json!({"type": "Action.OpenUrl", "title": link_text(message), "url": link}));
    let card = json!({"$schema": "http://adaptivecards.io/schemas/adaptive-card.json", "type": "AdaptiveCard",
        "version": "1.2", "body": body, "actions": Vec::from_iter(open), "msteams": {"width": "Full"}});
    let attachment =
        json!({"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": null, "content": card});
    json!({"type": "message", "attachments": [attachment]})
}

/// A mail reader would decode `=?utf-8?b?...?=` into whatever it holds.
pub(super) fn subject(message: &Message) -> String {
    format!("[Linesman] {}", inert(&message.title).replace("=?", "= ?"))
}

pub(super) fn letter(message: &Message, link: Option<&Url>) -> String {
    let lines: String = message.lines.iter().map(|line| inert(line) + "\n").collect();
    let link = link.map(|link| format!("{link}\n")).unwrap_or_default();
    format!("{}\n\n{lines}{link}\n{}", inert(&message.title), footer(message))
}

fn link_text(message: &Message) -> &'static str {
    if message.change.is_some() { "Open the change" } else { "Open the case" }
}

fn footer(message: &Message) -> String {
    format!("Message {}. The evidence log's signed checkpoint:\n{}", message.id, message.checkpoint)
}

fn chat_lines(message: &Message, escaped: impl Fn(&str) -> String) -> Vec<String> {
    let (mut lines, mut bytes) = (Vec::new(), 0);
    for line in message.lines.iter().filter(|line| !line.is_empty()).map(|line| escaped(line)) {
        bytes += json!(line).to_string().len() + 80;
        if bytes > CHAT_BYTES {
            lines.push("… and more than fits here.".to_owned());
            break;
        }
        lines.push(line);
    }
    lines
}

/// Chat clients and mail readers make a link of anything that looks like one, even in plain text.
pub(super) fn inert(text: &str) -> String {
    text.replace("://", "[:]//").replace("www.", "www[.]")
}
