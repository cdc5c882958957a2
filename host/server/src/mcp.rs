//! The tools over the Model Context Protocol. It is a client of the site's API, as any command is, so an agent meets
//! the same gate, limits and verifier as Linesman's own planners.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

use linesman_core::{CaseId, FlowFields, Report};
use linesman_investigate::report::{self, Detail};
use linesman_investigate::{Briefing, CaseSummary, NewCase, OfferedTool, Planner, ToolReply};
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, JsonObject,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::guard::proof_in;
use crate::identity::Proof;
use crate::mcp_state::STATE_TOOLS;
use crate::routes::cases::{self, ToolCall};
use crate::routes::{Items, Route};
use crate::{Caller, Client, ClientError, Owner, Permission, Problem, locked};

const INSTRUCTIONS: &str = "Investigates routers and switches, and changes none, with signed evidence. Begin with open_case, \
                            and follow the instructions that it returns.";

const LARGEST_ANSWER: usize = 256 << 10;

#[derive(Debug, thiserror::Error)]
#[error("the MCP session broke off: {0}")]
pub struct McpError(String);

/// Serves one agent on standard input and output, until it closes them.
pub async fn serve_stdio(client: Client) -> Result<(), McpError> {
    let tools: Items<OfferedTool> = client.get(cases::TOOLS).await.map_err(|error| McpError(error.to_string()))?;
    let server = Server { client, tools: all_tools(tools.items), latest: Arc::default(), is_shared: false };
    let session = server.serve(rmcp::transport::stdio()).await.map_err(|error| McpError(error.to_string()))?;
    session.waiting().await.map(drop).map_err(|error| McpError(error.to_string()))
}

/// The case that each caller over HTTP opened last.
#[derive(Default)]
pub(crate) struct Agents(Mutex<HashMap<String, Arc<Mutex<Option<Opened>>>>>);

pub(crate) fn routes() -> Vec<Route> {
    let summary = "The tools over MCP's streamable HTTP, with no sessions";
    vec![Route::post("/mcp", Permission::Operate, summary, serve_http).within_groups().takes::<Value>()]
}

async fn serve_http(State(owner): State<Arc<Owner>>, caller: Caller, request: Request) -> Result<Response, Problem> {
    let (Some(Proof::Token(token)), service) = (proof_in(request.headers()), owner.serving()?) else {
        return Err(Problem::unauthorized("MCP needs a bearer token"));
    };
    let client = service.client.with_token(&token).map_err(Problem::bad_request)?;
    let latest = locked(&service.agents.0).entry(format!("{caller:?}")).or_default().clone();
    let server = Server { client, tools: all_tools(owner.cases.tools()), latest, is_shared: true };
    // The guard has checked Host and Origin.
    let config = StreamableHttpServerConfig::default().disable_allowed_hosts().disable_allowed_origins();
    let config = config.with_legacy_session_mode(false).with_json_response(true);
    let http = StreamableHttpService::new(move || Ok(server.clone()), Arc::new(NeverSessionManager::default()), config);
    Ok(http.handle(request).await.into_response())
}

fn all_tools(offered: Vec<OfferedTool>) -> Vec<Tool> {
    let of_state =
        STATE_TOOLS.iter().map(|it| described(it.name.into(), it.description.into(), (it.schema)(), it.risk));
    case_tools().into_iter().chain(offered.into_iter().map(within_a_case)).chain(of_state).collect()
}

#[derive(Clone)]
struct Server {
    client: Client,
    tools: Vec<Tool>,
    latest: Arc<Mutex<Option<Opened>>>,
    /// Several agents may hold one token, so none can be given the case that another opened.
    is_shared: bool,
}

#[derive(Clone)]
struct Opened {
    id: CaseId,
    /// How it was opened, until a tool is called in it. A request that is sent again then opens no second case.
    untouched: Option<Opening>,
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Opening {
    #[serde(default)]
    question: String,
    #[serde(default)]
    devices: Vec<String>,
    #[serde(flatten)]
    flow: FlowFields,
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("linesman", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.clone()).with_ttl_ms(0).with_cache_scope(CacheScope::Private))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let answer = self.answer(&request.name, request.arguments.unwrap_or_default());
        let answer =
            context.ct.run_until_cancelled(answer).await.unwrap_or_else(|| Err("the call was cancelled".into()));
        Ok(answer.unwrap_or_else(|why| CallToolResult::error(vec![ContentBlock::text(format!("error: {why}"))])).into())
    }
}

impl Server {
    async fn answer(&self, tool: &str, mut arguments: JsonObject) -> Result<CallToolResult, String> {
        let text = |error: ClientError| error.to_string();
        if tool == "open_case" {
            let opening = serde_json::from_value(arguments.into()).map_err(|error| error.to_string())?;
            return Ok(briefed(self.briefing(self.open(opening).await.map_err(text)?).await.map_err(text)?));
        }
        if let Some(of_state) = STATE_TOOLS.iter().find(|it| it.name == tool) {
            let answer: Value =
                self.client.post(&format!("{}?agent=true", of_state.path), &arguments).await.map_err(text)?;
            let whole = answer.to_string();
            return match whole.len() {
                ..LARGEST_ANSWER => Ok(structured(whole, answer)),
                bytes => {
                    Err(format!("the answer has {bytes} bytes; ask about fewer devices, or add conditions or a limit"))
                }
            };
        }
        let id = match arguments.shift_remove("case").filter(|id| !id.is_null()) {
            Some(id) => serde_json::from_value(id).map_err(|error| error.to_string())?,
            None if self.is_shared => return Err("`case` is missing; give the id that open_case returned".into()),
            None => self.latest().as_ref().ok_or("no case is open; call open_case first")?.id,
        };
        self.latest().iter_mut().for_each(|opened| opened.untouched = None);
        match tool {
            "case_facts" => Ok(briefed(self.briefing(id).await.map_err(text)?)),
            "case_report" => {
                if self.briefing(id).await.map_err(text)?.report_is_withheld {
                    return Err("its report may quote configuration, which this site keeps from remote models".into());
                }
                let report: Report = self.client.get(&cases::path(id, "report")).await.map_err(text)?;
                Ok(structured(report::markdown(&report, Detail::Brief), json!(report)))
            }
            _ => {
                let call = ToolCall { tool: tool.to_owned(), arguments: Value::Object(arguments) };
                let reply: ToolReply =
                    self.client.post(&cases::path(id, "calls?agent=true"), &call).await.map_err(text)?;
                let content = vec![ContentBlock::text(reply.text)];
                Ok(if reply.failed { CallToolResult::error(content) } else { CallToolResult::success(content) })
            }
        }
    }

    async fn open(&self, opening: Opening) -> Result<CaseId, ClientError> {
        if let Some(opened) = self.latest().clone().filter(|opened| opened.untouched.as_ref() == Some(&opening)) {
            return Ok(opened.id);
        }
        let Opening { question, devices, flow } = opening.clone();
        let new = NewCase { question, devices, flow, planner: Some(Planner::Outside), ..NewCase::default() };
        let CaseSummary { id, .. } = self.client.post(cases::CASES, &new).await?;
        *self.latest() = Some(Opened { id, untouched: Some(opening) });
        Ok(id)
    }

    async fn briefing(&self, id: CaseId) -> Result<Briefing, ClientError> {
        self.client.get(&cases::path(id, "briefing?agent=true")).await
    }

    fn latest(&self) -> std::sync::MutexGuard<'_, Option<Opened>> {
        locked(&self.latest)
    }
}

fn briefed(Briefing { id, instructions, .. }: Briefing) -> CallToolResult {
    structured(format!("case: {id}\n{instructions}"), json!({"id": id, "instructions": instructions}))
}

fn structured(text: String, content: Value) -> CallToolResult {
    let mut result = CallToolResult::success(vec![ContentBlock::text(text)]);
    result.structured_content = Some(content);
    result
}

fn case_argument() -> Value {
    json!({"type": "string", "description": "The case's id. Needed over HTTP; else it defaults to the one that open_case last opened"})
}

fn case_tools() -> [Tool; 3] {
    let opening = json!({
        "question": {"type": "string", "description": "The symptom or the question, as the operator put it"},
        "devices": {"type": "array", "items": {"type": "string"}, "description": "Inventory names to start at"},
        "from": {"type": "string", "description": "With `to`, a flow in place of a question: a device, address, prefix or site:NAME"},
        "to": {"type": "string"},
        "protocol": {"type": "string", "enum": ["icmp", "tcp", "udp"]},
        "port": {"type": "integer", "minimum": 1, "maximum": 65535},
        "vrf": {"type": "string"},
        "size": {"type": "integer", "description": "Bytes of IP in a packet"},
        "complaint": {"type": "string", "enum": ["none", "down", "partial", "slow"]},
    });
    let tool = |name: &str, description: &str, properties: Value, required: &[&str], risk: &str| {
        let schema =
            json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
        described(name.to_owned(), description.to_owned(), schema, risk)
    };
    let of_case = |name, description| tool(name, description, json!({"case": case_argument()}), &[], "reads-case");
    [
        tool(
            "open_case",
            "Opens a case, and returns its id and instructions. Each tool that takes `case` needs one. Give a question, a flow, or both.",
            opening,
            &[],
            "changes-case",
        ),
        of_case("case_facts", "The instructions, and all that a case has established. Use it to take a case up again."),
        of_case("case_report", "The case's report for the operator, or what it knows so far. Use it after conclude."),
    ]
}

fn within_a_case(OfferedTool { mut spec, risk, .. }: OfferedTool) -> Tool {
    spec.parameters["properties"]["case"] = case_argument();
    described(spec.name, spec.description, spec.parameters, &risk)
}

fn described(name: String, description: String, schema: Value, risk: &str) -> Tool {
    let hints =
        ToolAnnotations::new().read_only(risk != "changes-case").destructive(false).open_world(risk == "reads-devices");
    Tool::new(name, description, schema.as_object().cloned().unwrap_or_default()).annotate(hints)
}
