// The parts of the API's answers that the console reads. /api/v1/openapi.json has them all.
interface Cause {
  device: string;
  kind: string;
  confidence: string;
  summary: string;
  findings: string[];
  caps?: string[];
  interface?: string;
  stage?: string;
  direction?: string;
}
interface CheckSummary {
  evidence: string;
  device: string;
  command: string;
  outcome: string;
  state: string;
  collected_at: string;
  detail?: string;
  source?: string;
  observed_at?: string;
}
interface Finding {
  kind: string;
  id: string;
  statement: string;
  evidence: string;
  quote: string;
  status: string;
  doubt?: string;
  computed?: string;
  excerpt?: string[];
  sources: CheckSummary[];
}
interface Hypothesis {
  id: string;
  statement: string;
  status: string;
  supporting: string[];
  conflicting: string[];
  missing: string[];
  why?: string;
}
interface Gap {
  summary: string;
  evidence?: string;
  remedy?: string;
}
interface Moment {
  finding: string;
  device: string;
  state: string;
  at: string | null;
  doubt?: string;
}
interface Operation {
  name: string;
  arguments?: Record<string, unknown>;
}
interface ProposedChange {
  id: string;
  device: string;
  operation: Operation;
  status: string;
  lines: string[];
}
interface Usage {
  time_ms: number;
  model_calls: number;
  input_tokens: number;
  output_tokens: number;
  cost: number;
  commands: number;
  devices: number;
}
interface CaseReport {
  id: string;
  question: string;
  understood_as?: string;
  exchanges: { kind: string; question: string }[];
  planner: string;
  model?: string;
  status: string;
  verdict: string;
  answer?: string;
  table?: { headings: string[]; rows: string[][]; more: number; command: string };
  affects?: string[];
  first?: { verdict: string; causes: Cause[] };
  pointed?: string[];
  causes: Cause[];
  findings: Finding[];
  hypotheses: Hypothesis[];
  gaps: Gap[];
  examined: string[];
  next_step: string | null;
  symptom: string[];
  explanation?: string;
  notes: string[];
  awaiting?: string;
  disagreements: { summary: string }[];
  timeline: Moment[];
  scope: { device: string; joined: string; why: string }[];
  checks: CheckSummary[];
  usage: Usage;
  changes: ProposedChange[];
}
interface CaseSummary {
  id: string;
  status: string;
  question: string;
  latest_question?: string;
  requester: string;
  opened_at: string;
  verdict: string | null;
  causes: Cause[];
  earlier?: { question: string; verdict: string; causes: Cause[] }[];
}
interface ModelMessage {
  user?: string;
  assistant?: { text: string };
  tool_results?: { content: string }[];
}
interface TraceEntry extends Partial<CheckSummary> {
  n: number;
  at: string;
  actor: string;
  event: string;
  status?: string;
  reason?: string;
  reused?: boolean;
  text?: string;
  model?: string;
  system?: string;
  messages?: ModelMessage[];
  calls?: { name: string; arguments: string }[];
  error?: string;
  input_tokens?: number;
  output_tokens?: number;
  cost?: number;
  latency_ms?: number;
  name?: string;
  arguments?: unknown;
  result?: string;
  failed?: boolean;
  left_out?: string[];
  why?: string;
  next?: string;
  seconds?: number;
  tokens_written?: number;
}
interface PictureNode {
  name: string;
  role: string | null;
  column: number;
  row: number;
  faults: string[];
  unreached: string | null;
  answers: number;
}
interface PictureLink {
  a: string;
  a_ports: string;
  b: string;
  b_ports: string;
  way: string | null;
  fault: boolean;
}
interface Picture {
  nodes: PictureNode[];
  links: PictureLink[];
  left_out: number;
}
interface Series {
  labels: Record<string, string>;
  samples: [number, string][];
}
interface EvidenceRecord {
  id: string;
  kind: string;
  source: string;
  device?: string;
  command?: string;
  sent?: string;
  outcome?: string;
  detail?: string;
  notes?: string[];
  collected_at: string;
  observed_at: string;
  state: string;
  requester: string;
  reason: string;
  case?: string;
  text: string;
  erased?: boolean;
}
interface Device {
  name: string;
  host: string;
  port: number;
  platform: string;
  node?: string;
  site?: string;
  role?: string;
  tags?: string[];
}
interface Checkup {
  steps: { name: string; status: string; detail: string; remedy?: string }[];
}
interface Alert {
  id: string;
  name: string;
  status: string;
  state: string;
  priority: string;
  device: string | null;
  case: string | null;
  unexamined?: boolean;
  summary: string | null;
  note: string | null;
  labels: Record<string, string>;
  annotations: Record<string, string>;
  received_at: string;
  last_seen_at: string;
  resolved_at: string | null;
  repeats: number;
}
interface Message {
  id: string;
  channel: string;
  title: string;
  state: string;
  attempts: number;
  error: string | null;
  created_at: string;
}
interface Expectation {
  device: string;
  operation: Operation;
  values: Record<string, string>;
  rows?: number;
}
interface Plan {
  expected: string;
  radius: string;
  scope: string;
  management: { why: string };
  saving: string;
  state: string[];
  pre_checks: Expectation[];
  effect: Expectation[];
  post_checks: Expectation[];
  symptom: Expectation[];
  edit: { timer_minutes: number | null };
  scripts: { stage: string; lines: string[] }[];
}
interface Prediction {
  effects: { name: string; about: string; after: "pass" | "fail" | "unknown"; summary: string }[];
  unchanged: number;
  notes?: string[];
}

interface Change {
  prediction?: Prediction;
  id: string;
  status: string;
  detail: string;
  device: string;
  operation: Operation;
  reason: string;
  evidence: string[];
  proposer: string;
  earlier_proposers: string[];
  approvals: { approver: string }[];
  proposed_at: string;
  case: string | null;
  plan: Plan | null;
  digest: string | null;
  locks_device: boolean;
  decision: { approvers: number; reason: string } | null;
  history: { at: string; by: string; text: string; record: string }[];
}
interface PluginRow {
  name: string;
  devices: number;
  version: string | null;
  publisher: string | null;
  digest: string | null;
  set_aside: string | null;
  trouble: string | null;
}
interface Load {
  limit: number;
  used: number;
  waiting: number;
}
interface LimitUse {
  scope: string;
  sessions: Load | null;
  logins_per_second: Load | null;
  commands_per_second: Load | null;
}
interface BudgetUse {
  name: string;
  spent_today: number;
  per_day: number | null;
  per_case: number | null;
}
interface SiteState {
  site: string;
  version: string;
  stopped: string | null;
  trouble: string | null;
  model: string | null;
  changes_enabled: boolean;
  one_operator: boolean;
  is_hub: boolean;
}
interface FleetCase {
  site: string;
  id: string;
  question: string;
  verdict: string;
  status: string;
  causes: Cause[];
  ended_at: string;
}
interface FleetSite {
  name: string;
  state: string;
  heard_at: string | null;
  devices: number | null;
  queued: number | null;
  reports: number;
  alarm: { why: string } | null;
  trouble: string | null;
}
interface FleetReply {
  site: string;
  state: string;
  detail: string | null;
  report: FleetCase | null;
}
interface TicketEntry {
  label: string;
  lines: string[];
}
interface Fault extends Cause {
  case: string;
  found_at: string;
  since_then: string;
}
interface NetworkNode {
  name: string;
  site: string | null;
  role: string | null;
  rows: string[];
  contact: { failure: string | null; is_captured: boolean; at: string; evidence: string } | null;
  alerts: string[];
  failing: string[];
  faults: Fault[];
}
interface CableEnd {
  device: string;
  interface: string | null;
}
interface Cable {
  a: CableEnd;
  b: CableEnd;
  inferred_from?: string;
}
interface Network {
  nodes: NetworkNode[];
  links: Cable[];
  addresses: Record<string, string[]>;
  mapped_at: string | null;
}
interface Judgement {
  name: string;
  result: "pass" | "fail" | "unknown";
  summary: string;
  evidence: string[];
}
interface Spell extends Judgement {
  since: string;
  until: string;
  checks: number;
}
interface Vital {
  name: string;
  level: "good" | "warn" | "bad";
  detail: string;
}
interface Few<T> {
  items: T[];
  total: number;
}
interface Overview {
  assertions: Few<Spell>;
  assertions_passing: number;
  assertions_failing: number;
  faults: Few<Fault>;
  open_cases: Few<CaseSummary>;
  firing: Few<Alert>;
  changes: Few<Change>;
  out_of_reach: Few<NetworkNode>;
  devices: number;
  uncontacted: number;
  health: Vital[] | null;
}
interface Past<T> {
  verdict: string;
  result: T;
  answer: string | null;
  seen: [string, string];
}
interface Hop {
  hop: number;
  device: string;
  vrf: string;
  prefix: string;
  protocol: string | null;
  interface: string | null;
  next_hop: string | null;
  next_device: string | null;
  evidence: string;
  tunnel?: string;
  vlan?: number;
}
interface Ending {
  outcome: string;
  device: string;
  summary: string;
  stage?: string;
}
interface Way {
  hops: Hop[];
  ends: Ending[];
  rewrites: { summary: string }[];
}
interface Paths {
  forward: Way | null;
  reverse: Way | null;
  summary: string;
}
type Values = Record<string, unknown>;
interface Rows {
  rows: { device: string; kind: string; values: Values; evidence: string }[];
  incomplete: { device: string; why: string }[];
  view: string[];
  notes?: string[];
}
interface Baseline {
  name: string;
  taken_at: string;
  taken_by: string;
  devices: string[];
}
interface Difference {
  device: string;
  table: string;
  change: string;
  values: Values;
  before?: Values;
  summary: string;
  evidence: string[];
}
interface Comparison {
  differences: Difference[];
  not_compared: { device: string; table?: string; why: string; is_held: boolean }[];
  compared: number;
}
interface SideBySide {
  seen: string[];
  evidence: string[][];
  lines: { left: string | null; right: string | null; differs: boolean }[];
}
interface DeviceHistory {
  seen: string[] | null;
  revisions: { table: string; between: string[]; differences: Difference[]; more: number }[];
  has_more: boolean;
}
