//! Tools of outside MCP servers: only those that the site lists, and only while their schema is the one it pinned.

use std::process::Stdio;

use linesman_core::text::{counted, did_you_mean, root_cause, shorten};
use linesman_core::{Digest, Outcome};
use linesman_site::config::{McpServer, McpTool};
use rmcp::model::{CallToolRequestParams, JsonObject, ProtocolVersion, Tool};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RoleClient, RunningService, ServiceError};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use secrecy::ExposeSecret;
use serde_json::Value;

use crate::answer::{Failure, Sheet};
use crate::http::Server;
use crate::hub::Asked;

type Session = RunningService<RoleClient, ()>;

/// Room for a list of tools, and for the JSON around a result.
const ENVELOPE_BYTES: usize = 1 << 20;

pub(crate) async fn answer(asked: &Asked<'_>) -> Result<Sheet, Failure> {
    let (servers, name) = (&asked.hub.settings().mcp, asked.query.name.as_deref().unwrap_or_default());
    let listed = name.split_once('.').and_then(|(server, tool)| {
        servers.get(server).and_then(|server| Some((server, server.tools.get_key_value(tool)?)))
    });
    let Some((server, (tool, pin))) = listed else {
        let all =
            servers.iter().flat_map(|(name, server)| server.tools.keys().map(move |tool| format!("{name}.{tool}")));
        let hint = did_you_mean(name, all.collect::<Vec<_>>().iter().map(String::as_str));
        return Err(Failure::refused(format!("site.toml lists no tool {:?}{hint}", shorten(name, 80))));
    };
    let result = within(server, async {
        asked.announce(&format!("To the MCP server of {name}:\n  tools/list\n")).await?;
        let session = connect(asked, server).await?;
        let offered = session.list_all_tools().await.map_err(broken)?;
        let arguments = arguments(asked, pinned(&offered, tool, pin).map_err(Failure::refused)?)?;
        asked.announce(&format!("To {name}:\n  {}\n", Value::Object(arguments.clone()))).await?;
        session.call_tool(CallToolRequestParams::new(tool.clone()).with_arguments(arguments)).await.map_err(broken)
    });
    let result = result.await?;
    let texts: Vec<&str> = result.content.iter().filter_map(|block| Some(block.as_text()?.text.as_str())).collect();
    let text = match &result.structured_content {
        Some(content) if texts.is_empty() => format!("{content:#}"),
        _ => texts.join("\n"),
    };
    if result.is_error == Some(true) {
        return Err(Failure::new(
            Outcome::Rejected,
            format!("the tool failed: {}", shorten(&asked.redact.part(&text), 300)),
        ));
    }
    if text.len() > server.max_reply_size {
        return Err(Failure::new(
            Outcome::Truncated,
            format!("the reply is over max_reply_size ({} bytes)", server.max_reply_size),
        ));
    }
    let mut sheet = asked.sheet(pin.state);
    let unread = result.content.len() - texts.len();
    sheet.shortfalls.extend((unread > 0).then(|| format!("{} that is not text is left out", counted(unread, "part"))));
    sheet.add_text(&text);
    sheet.raw = text.into_bytes();
    Ok(sheet)
}

async fn within<T>(server: &McpServer, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let late =
        |_| Failure::new(Outcome::Timeout, format!("the server gave no whole answer within {:?}", server.timeout));
    tokio::time::timeout(server.timeout, Box::pin(work)).await.map_err(late)?
}

/// Dropping the session ends the server's process.
async fn connect(asked: &Asked<'_>, server: &McpServer) -> Result<Session, Failure> {
    let most_bytes = 2 * server.max_reply_size + ENVELOPE_BYTES;
    let lifecycle =
        ClientLifecycleMode::Auto { preferred_versions: vec![ProtocolVersion::LATEST], legacy_version: None };
    let session = match (&server.url, server.command.split_first()) {
        (Some(url), _) => {
            let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
            config = config.max_sse_event_size(most_bytes).max_json_response_size(most_bytes);
            if let Some(token) = &server.token {
                config = config.auth_header(asked.hub.secret(token).await?.expose_secret());
            }
            let client = Server::new(url, server.ca_file.as_deref(), server.timeout, most_bytes)?.client;
            ().serve_with_lifecycle(StreamableHttpClientTransport::with_client(client, config), lifecycle).await
        }
        (None, command) => {
            let (program, arguments) = command.ok_or_else(|| Failure::refused("it has no command"))?;
            let mut command = tokio::process::Command::new(program);
            let inherited =
                ["PATH", "HOME", "LANG"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
            command.args(arguments).current_dir(&asked.hub.site.dir).env_clear().envs(inherited).kill_on_drop(true);
            for (name, source) in &server.env {
                command.env(name, asked.hub.secret(source).await?.expose_secret());
            }
            let child = TokioChildProcess::builder(command).stderr(Stdio::null()).max_line_length(most_bytes).spawn();
            let (child, _) =
                child.map_err(|error| Failure::unreachable(format!("{program} cannot be started: {error}")))?;
            ().serve_with_lifecycle(child, lifecycle).await
        }
    };
    session.map_err(|error| Failure::unreachable(format!("no MCP session began: {}", reason(&error))))
}

fn broken(error: ServiceError) -> Failure {
    let outcome = if matches!(error, ServiceError::McpError(_)) { Outcome::Rejected } else { Outcome::Disconnected };
    Failure::new(outcome, format!("the server failed, or sent more than max_reply_size: {}", reason(&error)))
}

/// Without the name of a Rust type, which the library puts before a transport's error.
fn reason(error: &(dyn std::error::Error + 'static)) -> String {
    let text = root_cause(error);
    shorten(text.rsplit("] error: ").next().unwrap_or(&text), 200).into_owned()
}

/// The tool's input schema, if it is the one that the site pinned.
fn pinned(offered: &[Tool], name: &str, pin: &McpTool) -> Result<Value, String> {
    let tool = offered.iter().find(|tool| tool.name == name).ok_or_else(|| format!("the server has no tool {name}"))?;
    let mut schema = Value::Object((*tool.input_schema).clone());
    schema.sort_all_objects();
    let digest = Digest::of(schema.to_string()).to_string();
    let remedy = || {
        format!(
            "its arguments are now {}; to allow that, set schema = {digest:?}",
            shorten(&schema["properties"].to_string(), 400)
        )
    };
    match &pin.schema {
        Some(pinned) if *pinned == digest => Ok(schema),
        Some(_) => Err(format!("the schema of {name} has changed: {}", remedy())),
        None => Err(format!("{name} is not pinned: {}", remedy())),
    }
}

/// Each is read as the type that the schema gives it. One that it does not name is refused, whatever it allows.
fn arguments(asked: &Asked<'_>, schema: Value) -> Result<JsonObject, Failure> {
    let properties = schema["properties"].as_object().cloned().unwrap_or_default();
    asked.only_arguments(&properties.keys().map(String::as_str).collect::<Vec<_>>())?;
    let typed = |(name, text): (&String, &String)| {
        let (property, text) = (&properties[name], asked.redact.part(text));
        let mut choices = [property].into_iter().chain(property["anyOf"].as_array().into_iter().flatten());
        let is_text = choices.any(|choice| choice["type"].to_string().contains("\"string\""));
        let parsed = serde_json::from_str(&text).ok().filter(|_| !is_text);
        (name.clone(), parsed.unwrap_or(Value::String(text)))
    };
    let arguments: JsonObject = asked.query.arguments.iter().map(typed).collect();
    let validator = jsonschema::validator_for(&schema)
        .map_err(|error| Failure::refused(format!("the tool's schema cannot be used: {error}")))?;
    let unfit = |error: jsonschema::ValidationError| {
        Failure::refused(format!("the arguments do not fit: {}", shorten(&error.to_string(), 200)))
    };
    validator.validate(&Value::Object(arguments.clone())).map_err(unfit)?;
    Ok(arguments)
}

pub(crate) async fn check(asked: &Asked<'_>, name: &str, server: &McpServer) -> Result<String, Failure> {
    asked.announce(&format!("To the MCP server {name}:\n  tools/list\n")).await?;
    let offered =
        within(server, async { connect(asked, server).await?.list_all_tools().await.map_err(broken) }).await?;
    let faults: Vec<String> = server.tools.iter().filter_map(|(name, pin)| pinned(&offered, name, pin).err()).collect();
    if !faults.is_empty() {
        return Err(Failure::refused(faults.join("; ")));
    }
    let names: Vec<&str> = offered.iter().map(|tool| &*tool.name).collect();
    Ok(format!(
        "{} listed and pinned; it offers {}",
        counted(server.tools.len(), "tool"),
        shorten(&names.join(", "), 300)
    ))
}
