//! The driver of the forwarding model: it fetches what the model needs, and follows a packet and its reply.

use futures::future::BoxFuture;
use linesman_core::location::Direction;

use crate::ahead::{routes_back, tables_ahead};
use crate::map::{Link, Map, find_owner, trace_cables};
use crate::model::{Connection, Depth, Drop, Fate, Kind, Mend, Model, Next, Packet, Position, Step, Turn, Why};
use crate::scene::{Ask, Scene, distinct};
use crate::tables::{Need, Route};

/// Equal-cost choices multiply. Beyond this many branches the rest are unknown.
const MAX_BRANCHES: usize = 256;
/// More tunnels than this, one inside the other, are one whose far end is routed into itself.
const MAX_TUNNELS: u8 = 3;

/// One way that a packet may take.
#[derive(Debug, Clone)]
pub struct Branch {
    pub steps: Vec<Step>,
    pub fate: Fate,
}

/// A request's branch, and one of its reply's if it arrives.
#[derive(Debug, Clone)]
pub struct Exchange {
    pub request: Branch,
    pub reply: Option<Branch>,
    /// The client's next packet, if that is dropped. No probe gets as far as sending it.
    pub later: Option<Branch>,
}

/// Every way that a flow may go, there and back.
#[derive(Debug, Clone, Default)]
pub struct Journey {
    pub exchanges: Vec<Exchange>,
}

/// How to follow a packet.
#[derive(Debug, Clone)]
pub struct Course {
    pub starts: Vec<Position>,
    pub packet: Packet,
    pub depth: Depth,
    pub mend: Option<Mend>,
    /// The link that it crosses without being routed.
    pub link: Option<Link>,
    pub memory: Vec<Connection>,
}

impl Course {
    pub fn new(start: Position, packet: Packet, depth: Depth) -> Self {
        Self { starts: vec![start], packet, depth, mend: None, link: None, memory: Vec::new() }
    }

    /// Tells one outer packet from another.
    pub fn key(&self) -> String {
        format!("{:?} {:?} {:?}", self.starts, self.packet, self.depth)
    }

    #[must_use]
    pub fn mended(&self, mend: Mend) -> Self {
        Self { mend: Some(mend), ..self.clone() }
    }
}

impl Branch {
    pub fn drop(&self) -> Option<&Drop> {
        match &self.fate {
            Fate::Dropped(drop) => Some(drop),
            _ => None,
        }
    }

    /// Whether it gets as far as the inventory reaches.
    pub fn gets_through(&self) -> bool {
        matches!(self.fate, Fate::Delivered | Fate::Attached | Fate::Leaves)
    }

    /// Whether it leaves the inventory for want of a better route, though its destination is inside.
    pub fn strays(&self, map: &Map) -> bool {
        let (Fate::Leaves, Some(last)) = (&self.fate, self.steps.last()) else { return false };
        let subnet = map.gateways(last.left.destination).first().map(|port| port.net.prefix_len());
        let is_wide = |route: &Route| route.is_default() || subnet.is_some_and(|length| route.length() < length);
        map.has_home(last.left.destination)
            && last.route.as_ref().is_some_and(|route| is_wide(route) && !route.is_learned() || route.is_default())
    }

    pub fn fails(&self, map: &Map) -> bool {
        self.drop().is_some() || self.strays(map)
    }

    pub fn nodes(&self) -> Vec<String> {
        distinct(self.steps.iter().map(|step| step.at.node.clone()))
    }

    pub fn links(&self) -> Vec<Link> {
        self.steps.iter().flat_map(Step::links).collect()
    }

    /// Where the answer to its packet starts, and that answer.
    pub fn turn_round(&self) -> Option<(Position, Packet)> {
        let last = self.steps.last()?;
        let interface = match self.fate {
            Fate::Delivered => None,
            Fate::Attached | Fate::Leaves => Some(last.exit.as_ref()?.interface.clone()?),
            _ => return None,
        };
        Some((Position { interface, labels: Vec::new(), ..last.at.clone() }, last.left.reply()))
    }

    pub fn connections(&self) -> Vec<Connection> {
        let tracking = self.steps.iter().filter(|step| step.remembers);
        tracking
            .map(|it| Connection { node: it.at.node.clone(), before: it.arrived, after: it.left, answered: false })
            .collect()
    }
}

impl Exchange {
    pub fn branches(&self) -> impl Iterator<Item = (&Branch, Direction)> {
        let reply = self.reply.iter().map(|branch| (branch, Direction::Reverse));
        let later = self.later.iter().map(|branch| (branch, Direction::Forward));
        [(&self.request, Direction::Forward)].into_iter().chain(reply).chain(later)
    }

    pub fn gets_through(&self) -> bool {
        self.branches().all(|(branch, _)| branch.gets_through())
    }

    /// What the nodes remember once the reply has passed.
    pub fn memory(&self) -> Vec<Connection> {
        let saw_reply = self.reply.iter().flat_map(Branch::nodes).collect::<Vec<_>>();
        let connections = self.request.connections().into_iter();
        connections.map(|known| Connection { answered: saw_reply.contains(&known.node), ..known }).collect()
    }
}

impl Journey {
    pub fn branches(&self) -> impl Iterator<Item = (&Branch, Direction)> {
        self.exchanges.iter().flat_map(Exchange::branches)
    }

    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.branches().flat_map(|(branch, _)| &branch.steps)
    }

    /// Whether every branch gets through, there and back.
    pub fn works(&self, map: &Map) -> bool {
        !self.exchanges.is_empty() && self.branches().all(|(branch, _)| branch.gets_through() && !branch.strays(map))
    }

    pub fn nodes(&self) -> Vec<String> {
        distinct(self.branches().flat_map(|(branch, _)| branch.nodes()))
    }

    /// With the switches and the underlay between the nodes that route it.
    pub fn nodes_crossed(&self) -> Vec<String> {
        distinct(self.steps().flat_map(Step::nodes))
    }

    pub fn links(&self) -> Vec<Link> {
        distinct(self.branches().flat_map(|(branch, _)| branch.links()))
    }

    pub fn has_equal_paths(&self) -> bool {
        self.exchanges.len() > 1
    }

    /// Whether a packet is dropped at the same node and stage as this one.
    pub fn drops_like(&self, drop: &Drop) -> bool {
        let mut drops = self.branches().filter_map(|(branch, _)| branch.drop());
        drops.any(|own| own.node == drop.node && own.why.stage() == drop.why.stage())
    }
}

/// Calls the model until it has every table that it needs.
pub async fn fetch<T>(scene: &mut Scene<'_>, reason: &str, read: impl Fn(&Scene<'_>) -> Result<T, Need>) -> T {
    fetch_ahead(scene, reason, read, |_| Vec::new()).await
}

/// The same, and with each table it asks for those that `ahead` names.
async fn fetch_ahead<T>(
    scene: &mut Scene<'_>,
    reason: &str,
    read: impl Fn(&Scene<'_>) -> Result<T, Need>,
    ahead: impl Fn(&Scene<'_>) -> Vec<Ask>,
) -> T {
    loop {
        match read(scene) {
            Ok(value) => return value,
            Err(Need::Table(ask)) => drop(scene.ask_all([vec![ask], ahead(scene)].concat(), reason).await),
            Err(Need::Owner(address, node, interface)) => find_owner(scene, address, &node, interface.as_deref()).await,
            Err(Need::Cables(node)) => trace_cables(scene, &node).await,
            Err(Need::Underlay(course)) => follow_outer(scene, *course).await,
        }
    }
}

fn follow_outer<'s>(scene: &'s mut Scene<'_>, course: Course) -> BoxFuture<'s, ()> {
    Box::pin(async move {
        let branches = match scene.tunnel_depth == MAX_TUNNELS {
            true => {
                let node = course.starts.first().map(|at| at.node.clone()).unwrap_or_default();
                let drop = Drop { why: Why::Loop(vec![node.clone()]), node, interface: None, packet: course.packet };
                vec![Branch { steps: Vec::new(), fate: Fate::Dropped(Box::new(drop)) }]
            }
            false => {
                scene.tunnel_depth += 1;
                let branches = follow(scene, &course).await;
                scene.tunnel_depth -= 1;
                branches
            }
        };
        scene.tables.insert_underlay(&course, branches);
    })
}

impl Scene<'_> {
    pub fn model(&self, depth: Depth) -> Model<'_> {
        Model { tables: &self.tables, map: &self.map, depth, mend: None, link: None, memory: &[] }
    }
}

/// Follows one packet along every equal-cost branch.
pub async fn follow(scene: &mut Scene<'_>, course: &Course) -> Vec<Branch> {
    let reason = format!("to follow the path to {}", course.packet.destination);
    let mut pending: Vec<(Vec<Step>, Position)> =
        course.starts.iter().rev().map(|at| (Vec::new(), at.clone())).collect();
    let mut branches = Vec::new();
    while let Some((steps, at)) = pending.pop() {
        let packet = steps.last().map_or(course.packet, |step| step.left);
        if let Some(fate) = cut_short(scene, course, &steps, &at, branches.len()).await {
            branches.push(Branch { steps, fate });
            continue;
        }
        let step = |scene: &Scene<'_>| {
            let (mend, link) = (course.mend.as_ref(), course.link.as_ref());
            Model { mend, link, memory: &course.memory, ..scene.model(course.depth) }.step(&at, packet)
        };
        let ahead = |scene: &Scene<'_>| match course.link {
            None => tables_ahead(scene, course, &at, packet),
            Some(_) => Vec::new(),
        };
        let first = pending.len();
        for (step, next) in fetch_ahead(scene, &reason, step, ahead).await {
            let steps = [steps.as_slice(), &[step]].concat();
            match next {
                Next::On(position) => pending.insert(first, (steps, position)),
                Next::End(fate) => branches.push(Branch { steps, fate }),
            }
        }
    }
    branches
}

/// What ends a branch before its next node handles the packet.
async fn cut_short(scene: &mut Scene<'_>, course: &Course, steps: &[Step], at: &Position, done: usize) -> Option<Fate> {
    let packet = steps.last()?.left;
    let drop =
        |node: &str, why| Some(Fate::Dropped(Box::new(Drop { node: node.to_owned(), interface: None, packet, why })));
    let is_same = |step: &Step| {
        let same_way = step.at.interface == at.interface || course.depth == Depth::Routes;
        (&step.at.node, &step.at.vrf, &step.at.labels, step.arrived) == (&at.node, &at.vrf, &at.labels, packet)
            && (same_way || step.acts.is_empty())
    };
    if let Some(first) = steps.iter().position(is_same) {
        return drop(&at.node, Why::Loop(distinct(steps[first..].iter().map(|step| step.at.node.clone()))));
    }
    if steps.len() > scene.settings.max_hops || done >= MAX_BRANCHES {
        return Some(Fate::Lost(format!("It was followed no further than {}.", at.node)));
    }
    let sender = &steps[0].at;
    if course.depth == Depth::All && sender.interface.is_none() && steps.len() > 1 {
        let settings =
            fetch(scene, "to see how its IP stack is set", |it| it.tables.stack_settings(&sender.node)).await;
        let is_spent = |ttl: i64| usize::try_from(ttl).is_ok_and(|ttl| ttl < steps.len());
        // IPv6 has a limit for each interface.
        let out = steps[0].out().map(|out| out.interface).filter(|_| packet.is_ipv6());
        let mut own = settings.iter().filter(|it| it.fact.text("interface") == out.as_deref());
        let short = own.find(|it| it.applies("default_ttl", packet.is_ipv6(), out.as_deref()) && is_spent(it.value))?;
        return drop(&sender.node, Why::TtlSpent(short.fact.clone()));
    }
    None
}

/// Follows a request, and its reply from the packet as it arrived, with state only on the nodes that saw the request.
pub async fn travel(scene: &mut Scene<'_>, course: &Course) -> Journey {
    let mut exchanges: Vec<Exchange> = Vec::new();
    for request in follow(scene, course).await {
        let Some((start, packet)) = request.turn_round().filter(|_| !request.strays(&scene.map)) else {
            exchanges.push(Exchange { request, reply: None, later: None });
            continue;
        };
        if course.link.is_none() {
            scene.ask_all(routes_back(scene, &request), &format!("to follow the path to {}", packet.destination)).await;
        }
        let back = Course { starts: vec![start], packet, memory: request.connections(), ..course.clone() };
        let mut replies = follow(scene, &back).await;
        if exchanges.len() > MAX_BRANCHES {
            replies.sort_by_key(Branch::gets_through);
            replies.truncate(1);
        }
        for reply in replies {
            let mut exchange = Exchange { request: request.clone(), reply: Some(reply), later: None };
            let memory = exchange.memory();
            if course.packet.kind == Kind::Tcp && exchange.gets_through() && course.depth > Depth::Routes {
                let packet = Packet { turn: Turn::Later, ..course.packet };
                let later = follow(scene, &Course { packet, memory, ..course.clone() }).await;
                let way = request.nodes();
                exchange.later =
                    later.into_iter().find(|later| later.drop().is_some() && way.starts_with(&later.nodes()));
            }
            exchanges.push(exchange);
        }
    }
    Journey { exchanges }
}
