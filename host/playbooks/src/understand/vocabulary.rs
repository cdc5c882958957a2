//! The words that are understood. A word stands for its inflections too, and a hyphen also stands for a space.

use std::collections::HashSet;
use std::sync::LazyLock;

use linesman_core::symptom::{Aspect, Protocol};

/// Declares lists of words, all of which are known.
macro_rules! lists {
    ($($(#[$note:meta])* $name:ident = $words:literal;)*) => {
        $($(#[$note])* pub const $name: &str = $words;)*
        const LISTS: &[&str] = &[$($name),*];
    };
}

lists! {
    AUXILIARIES = "is are am was were be been being can could do does did has have had will would should shall may \
        might must";
    DETERMINERS = "the a an this that these those my our your their his her its any all both each some other another \
        own same new old main local remote primary secondary backup entire whole either default internal far";
    NEGATIONS = "not no never unable nobody no-one none nothing neither nor without zero";
    /// Each begins a clause.
    JOINTS = ", ; . ? ! : but while whereas although though yet however because except unlike";
    COURTESIES = "please pls plz hi hello hey thanks thank thx cheers kindly sorry urgent asap fyi help so also and \
        quick good morning afternoon dear regards folks guys";
    PEOPLE = "user customer client people staff team colleague employee someone somebody everyone everybody tenant \
        desk helpdesk noc engineer admin department dept manager guest";
    THINGS = "server host machine box pc laptop desktop workstation printer phone camera vm node device router switch \
        firewall gateway gw service app application site office branch building floor rack room campus datacenter \
        datacentre dc subnet network net lan wan segment address ip port interface link uplink downlink circuit cable \
        line side end edge core access leaf spine fabric backbone provider isp upstream transit target page website \
        web portal database db file share system endpoint destination source path hop monitoring tcp udp ipv4 v4 ipv6 \
        v6 range socket daemon listener process loopback management infrastructure estate fleet thing shell cli \
        console src dst dest backend frontend cluster instance appliance balancer vip proxy platform environment setup \
        gear kit equipment location hq headquarters store warehouse plant lab prod production staging tablet terminal \
        scanner nic";
    /// After "the", each is one particular box, which has to be named.
    BOXES = "server host machine pc laptop printer phone camera vm router switch firewall gateway database website \
        portal app application proxy cloud office branch provider isp";
    /// Their subject sends, and their object receives.
    REACHING = "reach ping connect talk communicate contact hit get-to get-through get-out traceroute trace telnet browse send \
        access-to accessing accessed accesses reachability connectivity comms communication icmp curl log-in login \
        speak download fetch pull upload each-other one-another";
    /// Their subject receives.
    RECEIVING = "unreachable reachable inaccessible accessible pingable unpingable unavailable available respond \
        unresponsive responsive answer reply refuse reject accept listen serve cut-off isolated reached pinged \
        contacted accessed visible";
    /// Their object receives, and they have other senses too.
    SEEKING = "see seen saw lose lost access open use using find load";
    TRAFFIC = "traffic packet connection transfer flow request call loss frame datagram syn handshake";
    ROUTES = "route prefix advertise announce learn learnt originate redistribute rib fib advertisement";
    SESSIONS = "bgp ebgp ibgp ospf ospfv2 ospfv3 is-is isis session adjacency adjacent neighbor neighbour peer \
        neighborship neighbourship";
    ON_THE_WAY = "via through thru across over behind past beyond";
    ANYWHERE = "anything anywhere anyone anybody everything everywhere others";
    WORKING = "work fine ok okay succeed successful pass good well healthy normal alright";
    DOWN = "down fail failure broken break broke dead die offline unreachable inaccessible unpingable unavailable \
        unresponsive refuse reject block deny denied timeout time-out times-out timed-out timing-out hang hung stall \
        stuck stop outage blackhole black-hole lose lost missing cut-off isolated wrong problem issue trouble fault \
        faulty bad gone disappear vanish idle err-disabled errdisabled shut shutdown disconnect withdrawn filtered \
        closed loss-of-connectivity dark unhealthy freeze mismatch blip exstart crash storm struggle misbehave prevent \
        loop acting-up playing-up messed-up borked busted hosed active-state connect-state rst halt sever abort \
        interrupt disrupt expire inactive notconnect suspended absent lack cease quit wonky";
    PARTIAL = "intermittent sporadic loss lossy drop discard flap bounce unstable flaky unreliable stutter choppy \
        patchy spotty reset retransmit retransmission degraded error crc fcs corrupt cut-out cuts-out cutting-out \
        comes-and-goes";
    /// With these, a failure is one of some of the traffic.
    IN_PART = "some half certain large larger big bigger jumbo full-size random sometimes intermittent occasional \
        sporadic every-other percent partial only-small";
    SLOW = "slow slower slowness sluggish laggy lagging crawl latency delay jitter congested congestion throughput \
        bandwidth capacity poor forever takes-ages take-ages taking-ages saturated rtt half-speed";
    RECURRING = "keep kept sometimes intermittent occasional periodic repeated sporadic flap bounce unstable flaky \
        on-and-off off-and-on comes-and-goes up-and-down now-and-then now-and-again from-time-to-time often frequent \
        recurring twice times every-so-often regularly";
    PAST = "ago earlier happened recovered cleared briefly blip was were went dropped bounced this-morning";
    /// With these, what began in the past has not ended.
    LASTING = "since still started began anymore any-more no-longer";
    SPANS = "ms s sec second min minute h hr hour day night week month year time am pm morning evening utc";
    CHECKING = "check verify test confirm validate audit whether if any anything which make-sure ensure sanity-check \
        health-check";
    /// They ask how things are, and not for a fact.
    HEALTH = "health status state-of going-on happen matter up about look doing diagnose troubleshoot investigate \
        cause why how-come amiss unusual odd weird strange sanity-check health-check anomaly abnormal worry concern";
    ASKING = "what which how who where when list show display give print count";
    FACTS = "version release firmware software serial model uptime hostname how-many enabled configured installed \
        set-up config configuration running-config labelled labeled description mac arp lldp cdp inventory table";
    DHCP = "dhcp lease apipa self-assigned";
    DNS = "dns resolve resolver resolution name-resolution nameserver name-server nxdomain lookup look-up looking-up";
    OF_SERVICES = "name obtain acquire handed hand assigned renew pool scope relay option mask netmask rogue record \
        query incorrect stale exhausted empty";
    OTHER_SERVICES = "wifi wi-fi wireless ssid ntp syslog radius tacacs 802.1x certificate tls";
    OTHER_WORDS = "i me we us you he she it they them him there here something one ones two three few several many \
        much more most less lot lots bit else only just even very really quite too rather pretty almost at in on of to \
        from for by with into onto toward between among within inside outside out off back as than then or after \
        before during until around near along under per against like such able possible now right currently today \
        again already always ever once soon recent last next first past-few every every-time while-ago a-while \
        for-some-reason for-some-time was-told were-told was-wondering was-asked was-just was-informed report say said \
        tell told complain complaint claim mention notice observe experience seem appear think believe know wonder \
        want need try tried attempt get got getting go goes going gone come came make made take took run ran let put \
        sit live located hosted attached plugged become became remain stay start begin suffer affect impact fix remove \
        removing explain figure understand idea reason question expect suppose mean happy sure maybe perhaps yes alert \
        alarm entry rule acl filter policy allow permit forward deliver arrive receive response hear return establish \
        form active state high low small little heavy short long fast speed performance rise rising increase \
        increasing climb counter input output inbound outbound both-ways way direction data byte size full total \
        complete proper correct successfully operational online alive stable clean general overall current present \
        moment sudden apparent actual constant extreme terrible bother carry handle vice-versa aware care deal having \
        using-the sent pair attention wide match four five six seven eight nine ten fifteen twenty thirty forty fifty \
        couple dozen end-to-end voice video quality sync prefer sanity kb mb gb light act behave function functional \
        intact reliable solid smooth look-into take-a-look review inspect examine analyse analyze scan assess \
        determine identify locate debug narrow worry concern note noteworthy anomaly abnormal unexpected suspicious \
        obvious major minor serious severe critical important big-deal real immediate instant consistent persistent \
        permanent definite probable likely possibly otherwise instead though anyway anyhow somehow somewhere elsewhere \
        whenever wherever whose whom itself themselves myself own above below away together apart left done finish \
        continue manage bring brought leave move travel cross enter exit originating coming sitting based called named \
        known given shown seems feel felt sound read write ask wait watch spot detect indicate flag raise escalate \
        provide offer include involve relate regard concerning due caused result reporting plus versus vs etc e.g i.e \
        usually normally previously recently lately tonight afternoon lunch noon midnight later late early midway \
        halfway partway minute retry message log event warning symptom case incident detail info information summary \
        overview level rate amount number kind sort type part point place chance rest basic simple plain regular \
        standard direct public private external tiny huge massive significant slight worse worst better best higher \
        lower least enough ready worth supposed meant used got-to gonna wanna lemme ya yeah oh ugh hmm um upgrade \
        migration maintenance cutover deploy deployment install replace swap restart window proto protocol view \
        perspective";
}

pub const ASPECTS: &[(Aspect, &str)] = &[
    (Aspect::LargePackets, "large larger big bigger mtu pmtu pmtud mss hang stall transfer fragment"),
    (Aspect::LargePackets, "fragmentation jumbo full-size df only-small"),
    (Aspect::Routing, "bgp ebgp ibgp ospf ospfv2 ospfv3 is-is isis ecmp static"),
    (Aspect::Routing, ROUTES),
    (Aspect::Switching, "vlan trunk spanning-tree stp rstp mstp lacp lag port-channel etherchannel bundle"),
    (Aspect::Switching, "err-disabled errdisabled hsrp vrrp glbp switching duplex bpdu native root-bridge"),
    (Aspect::Switching, "broadcast storm"),
    (Aspect::Vrfs, "vrf vpn l3vpn"),
    (Aspect::Overlay, "vni vxlan evpn vtep overlay"),
    (Aspect::FrameErrors, "crc fcs error runt giants"),
    (Aspect::Changes, "changed changes what-change anything-change any-change modified diff"),
    (Aspect::Intent, "netbox nautobot intended intent source-of-truth drift"),
    (Aspect::Records, "who ticket maintenance-window backup-of warranty contract"),
    (Aspect::History, "yesterday last-night overnight last-week last-month last-year weekend monday tuesday wednesday"),
    (Aspect::History, "thursday friday saturday sunday days-ago weeks-ago months-ago history historical trend"),
    (Aspect::History, "past-week past-month week-ago month-ago"),
    (
        Aspect::Traffic,
        "utilisation utilization utilised utilized peak percentile netflow sflow ipfix talker graph busy",
    ),
    (Aspect::Traffic, "latency jitter snmp telemetry capture pcap the-load load-on busiest usage"),
    (
        Aspect::Traffic,
        "top-talker filling fills hogging hogs saturating eating-the-bandwidth using-the-bandwidth link-is-full",
    ),
    (Aspect::Optics, "optic optical transceiver sfp qsfp dbm light-level laser receive-power transmit-power rx-power"),
    (Aspect::Optics, "tx-power"),
    (Aspect::Hardware, "cpu memory hot temperature fan psu power power-supply disk reboot crash overheat hardware"),
    (Aspect::Tunnels, "mlag vpc mpls ldp ipsec gre tunnel wireguard bfd eigrp multicast pim igmp qos"),
    (Aspect::Services, "dns dhcp resolve"),
    (Aspect::Services, OTHER_SERVICES),
];

/// Known, and neither a subject nor a complaint. Address translation is a stage of every flow.
const NEUTRAL: &str = "nat snat dnat change";

const TCP_SERVICES: &str = "ftp:21 ssh:22 scp:22 sftp:22 telnet:23 smtp:25 http:80 pop3:110 imap:143 ldap:389 \
    https:443 smb:445 cifs:445 ldaps:636 imaps:993 mssql:1433 nfs:2049 mysql:3306 mariadb:3306 rdp:3389 \
    remote-desktop:3389 postgres:5432 postgresql:5432 vnc:5900 redis:6379 mongodb:27017 netconf:830";
const UDP_SERVICES: &str = "dns:53 tftp:69 ntp:123 snmp:161 syslog:514 radius:1812";

/// What interfaces' names begin with, on any platform.
pub const INTERFACE_STEMS: &str = "e et eth ethernet fa fastethernet g gi gig ge gigabitethernet te ten tengige \
    tengigabitethernet twe fo fortygige hu hundredgige xe ae po port-channel bundle-ether bond br swp lan wan lo \
    loopback ens eno enp em irb mgmt management tun tunnel wg veth se serial port";

pub fn service_named(word: &str) -> Option<(Protocol, u16)> {
    let port_in =
        |list: &str| list.split(' ').find_map(|entry| entry.strip_prefix(word)?.strip_prefix(':')?.parse().ok());
    let tcp = port_in(TCP_SERVICES).map(|port| (Protocol::Tcp, port));
    tcp.or_else(|| port_in(UDP_SERVICES).map(|port| (Protocol::Udp, port)))
}

/// The word, and those that it may be an inflection of.
pub fn stems_of(word: &str) -> Vec<String> {
    let mut stems = vec![word.to_owned()];
    stems.extend(word.strip_suffix('s').filter(|stem| stem.len() > 1).map(str::to_owned));
    for (ending, restored) in
        [("es", ""), ("ies", "y"), ("ied", "y"), ("ly", ""), ("ally", ""), ("ed", ""), ("ing", "")]
    {
        let Some(stem) = word.strip_suffix(ending).filter(|stem| stem.len() > 2 && stem.is_ascii()) else { continue };
        let (shorter, last) = stem.split_at(stem.len() - 1);
        let forms = [format!("{stem}{restored}"), format!("{stem}e")];
        let undoubled = shorter.ends_with(last).then(|| shorter.to_owned());
        // "Noted" is no form of "not".
        stems.extend(forms.into_iter().chain(undoubled).filter(|form| form != "not"));
    }
    stems
}

pub fn is_known(word: &str) -> bool {
    static KNOWN: LazyLock<HashSet<&str>> = LazyLock::new(|| {
        let lists = LISTS.iter().chain(ASPECTS.iter().map(|(_, words)| words)).chain([&NEUTRAL]);
        lists.flat_map(|list| list.split(' ')).collect()
    });
    stems_of(word).iter().any(|stem| KNOWN.contains(stem.as_str())) || service_named(word).is_some()
}
