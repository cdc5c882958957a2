//! The words for kinds of fault. The list grows; no word is removed or changes its meaning.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

macro_rules! fault_kinds {
    ($($variant:ident $word:literal $meaning:literal,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        pub enum FaultKind {
            $(#[doc = $meaning] #[serde(rename = $word)] $variant,)*
        }

        impl FaultKind {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn word(self) -> &'static str {
                match self { $(Self::$variant => $word,)* }
            }

            pub fn meaning(self) -> &'static str {
                match self { $(Self::$variant => $meaning,)* }
            }
        }
    };
}

fault_kinds! {
    LinkDown "link-down" "a link has no carrier, though nobody shut it",
    InterfaceShutdown "interface-shutdown" "an interface is administratively down",
    LinkFlapping "link-flapping" "a link goes down and up",
    LinkLoss "link-loss" "a link drops or damages some packets",
    RateLimit "rate-limit" "a shaper or policer drops traffic",
    MtuMismatch "mtu-mismatch" "an MTU is too small, or differs between two ends",
    BgpAsMismatch "bgp-as-mismatch" "a BGP neighbour has the wrong remote AS",
    BgpAuthMismatch "bgp-auth-mismatch" "the ends of a BGP session disagree on its password",
    BgpTtl "bgp-ttl" "TTL security or a missing multihop setting stops a BGP session",
    BgpAddressFamily "bgp-address-family" "an address family is not active for a BGP neighbour",
    BgpPrefixLimit "bgp-prefix-limit" "a BGP neighbour passed its prefix limit",
    BgpNeighborShutdown "bgp-neighbor-shutdown" "a BGP neighbour is administratively down",
    BgpNeighborMissing "bgp-neighbor-missing" "one end of a BGP session is not configured, or has the wrong address",
    BgpSessionFlapping "bgp-session-flapping" "a BGP session keeps resetting",
    BgpMissingAdvertisement "bgp-missing-advertisement" "a prefix is not put into BGP",
    PrefixList "prefix-list" "a prefix list drops a route",
    RouteMap "route-map" "a route map or routing policy drops a route",
    BgpNextHop "bgp-next-hop" "a BGP route's next hop cannot be reached",
    BgpBlackholeCommunity "bgp-blackhole-community" "a community makes a router discard a prefix's traffic",
    BgpHijack "bgp-hijack" "a router announces a prefix that is not its own",
    DaemonDown "daemon-down" "a routing daemon is not running",
    OspfAreaMismatch "ospf-area-mismatch" "the ends of a link are in different OSPF areas",
    OspfTimerMismatch "ospf-timer-mismatch" "OSPF hello or dead intervals differ",
    OspfNetworkTypeMismatch "ospf-network-type-mismatch" "OSPF network types differ",
    OspfStubMismatch "ospf-stub-mismatch" "routers disagree on an OSPF area's type",
    OspfPassiveInterface "ospf-passive-interface" "an interface that needs an OSPF neighbour is passive",
    OspfAuthMismatch "ospf-auth-mismatch" "OSPF authentication differs",
    OspfDuplicateRouterId "ospf-duplicate-router-id" "two routers share an OSPF router id",
    OspfAreaRange "ospf-area-range" "an OSPF area range hides a prefix",
    OspfNotEnabled "ospf-not-enabled" "an interface that needs OSPF does not run it",
    IsisLevelMismatch "isis-level-mismatch" "IS-IS neighbours share no level",
    IsisAuthMismatch "isis-auth-mismatch" "IS-IS authentication differs",
    IsisMetricStyleMismatch "isis-metric-style-mismatch" "IS-IS metric styles differ",
    IsisNotEnabled "isis-not-enabled" "an interface that needs an IS-IS neighbour is passive or does not run IS-IS",
    FilterArp "filter-arp" "a packet filter drops ARP",
    FilterBgp "filter-bgp" "a packet filter drops BGP",
    FilterOspf "filter-ospf" "a packet filter drops OSPF",
    FilterIcmp "filter-icmp" "a packet filter drops ICMP",
    FilterPort "filter-port" "a packet filter drops a service's TCP/UDP port",
    FilterFragmentationNeeded "filter-fragmentation-needed" "a packet filter drops ICMP \"fragmentation needed\"",
    FilterTraffic "filter-traffic" "a packet filter drops the traffic by address or interface",
    StaticBlackhole "static-blackhole" "a static route discards the traffic",
    WrongStaticRoute "wrong-static-route" "a static route sends the traffic the wrong way",
    RoutingLoop "routing-loop" "routers send the traffic back to each other",
    ForwardingDisabled "forwarding-disabled" "a router does not forward packets",
    KernelRouteMismatch "kernel-route-mismatch" "the forwarding table differs from the routing table",
    DuplicateIp "duplicate-ip" "two devices use one IP address",
    DuplicateMac "duplicate-mac" "two devices use one MAC address",
    WrongGateway "wrong-gateway" "a host's gateway is wrong or missing",
    WrongAddress "wrong-address" "an interface's address is wrong or missing",
    WrongMask "wrong-mask" "an interface has the wrong prefix length",
    BridgePortMissing "bridge-port-missing" "an interface is not in its bridge",
    WrongStaticArp "wrong-static-arp" "a static ARP entry holds the wrong MAC address",
    ServiceDown "service-down" "nothing listens on a service's TCP/UDP port",
    VlanNotOnTrunk "vlan-not-on-trunk" "one end of a trunk does not allow a VLAN",
    NativeVlanMismatch "native-vlan-mismatch" "the ends of a trunk have different native VLANs",
    PortErrorDisabled "port-error-disabled" "a switch has disabled a port after an error",
    LagMemberSuspended "lag-member-suspended" "a member of a LAG has carrier but is not bundled",
    DualActiveGateway "dual-active-gateway" "two routers are active for one HSRP or VRRP address",
    SpanningTreeChurn "spanning-tree-churn" "a port keeps causing spanning-tree topology changes",
    PhysicalErrors "physical-errors" "frames arrive damaged on a link",
    RouteTargetMismatch "route-target-mismatch" "a VRF imports or exports the wrong route target",
    VniMismatch "vni-mismatch" "switches map a VLAN or VRF to different VNIs",
    WrongAccessVlan "wrong-access-vlan" "a port or subinterface is in the wrong VLAN",
    PortModeMismatch "port-mode-mismatch" "a port tags a VLAN's frames, and the other end takes no such tag",
    PortIsolated "port-isolated" "a switch keeps two isolated ports apart",
    MacFlapping "mac-flapping" "a MAC address keeps moving between a switch's ports",
    VtepMissing "vtep-missing" "a VTEP does not know another as its peer for a VNI",
    VpnRouteMissing "vpn-route-missing" "a VRF's route is not exported, imported or leaked",
    LabelMissing "label-missing" "a router has no entry for an MPLS label",
    TunnelEndpoint "tunnel-endpoint" "a tunnel's outer address or UDP port is wrong",
    TunnelSelector "tunnel-selector" "a tunnel's selectors or allowed addresses leave the traffic out",
    TunnelKeyMismatch "tunnel-key-mismatch" "the ends of a tunnel disagree on a key, or have no security association",
    DhcpNoServer "dhcp-no-server" "no DHCP server runs for a subnet, or it has no pool there",
    DhcpNoRelay "dhcp-no-relay" "a gateway does not relay DHCP, or relays it to the wrong address",
    DhcpPoolEmpty "dhcp-pool-empty" "every address of a DHCP pool is leased",
    DhcpWrongOption "dhcp-wrong-option" "DHCP hands out a wrong gateway, mask or resolver",
    DhcpRogueServer "dhcp-rogue-server" "a second DHCP server answers a subnet with wrong settings",
    DnsNoAnswer "dns-no-answer" "a name server does not run, or does not answer for a name",
    DnsWrongAnswer "dns-wrong-answer" "a name's record is wrong or missing",
    DnsSlow "dns-slow" "a name server answers slowly",
    DnsWrongResolver "dns-wrong-resolver" "a host or a name server asks the wrong resolver",
    LinkDelay "link-delay" "a link adds delay or jitter",
    QueueDrops "queue-drops" "a queue is full, and delays or drops traffic",
    DscpRewritten "dscp-rewritten" "a rule gives the traffic a DSCP that is served slowly",
    ConnectionTableFull "connection-table-full" "a table of connections or a NAT pool has no room",
    HostStarved "host-starved" "a host lacks the processor time or memory to serve",
    LinkFull "link-full" "a link carries as much as it can",
    ManagementUnreachable "management-unreachable" "a device is up, and its usual management address does not answer",
    Other "other" "none of the kinds above",
}

impl FaultKind {
    /// Reads a word as a person or a model might write it: in any letter case, with spaces or underscores.
    pub fn from_word(word: &str) -> Option<Self> {
        let word = word.trim().to_ascii_lowercase().replace(['_', ' '], "-");
        Self::ALL.iter().copied().find(|kind| kind.word() == word)
    }
}

impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.word())
    }
}
