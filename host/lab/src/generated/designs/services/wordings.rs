//! How a user asks about what they saw. Some see only that the service cannot be reached.

use crate::generated::Health;
use crate::generated::demand::Outcome;

pub(super) const OUTCOMES: &[Outcome] = &[
    Outcome {
        word: "works",
        health: Health::Works,
        wordings: &["Can {a} reach {name} on port {port}?", "Can {a} resolve {name}?", "Is DHCP working for {a}?"],
    },
    Outcome {
        word: "no-lease",
        health: Health::Down,
        wordings: &[
            "{a} is not getting an IP address",
            "DHCP is not working on {a}.",
            "Why does {a} get no lease?",
            "Is DHCP working for {a}?",
            "{a} cannot reach {name} on port {port}",
        ],
    },
    Outcome {
        word: "no-name",
        health: Health::Down,
        wordings: &[
            "{a} cannot resolve {name}",
            "DNS lookups for {name} fail on {a}.",
            "Can {a} resolve {name}?",
            "{a} can't connect to {name} on TCP {port}.",
            "Can {a} reach {name} on port {port}?",
        ],
    },
    Outcome {
        word: "no-connection",
        health: Health::Down,
        wordings: &[
            "{a} cannot reach {name} on port {port}",
            "Connections from {a} to {name}:{port} fail.",
            "Can {a} reach {name} on port {port}?",
        ],
    },
    Outcome {
        word: "slow-name",
        health: Health::Slow,
        wordings: &[
            "DNS lookups for {name} are slow on {a}.",
            "{a} is slow to resolve {name}",
            "Connections from {a} to {name} on port {port} are slow.",
        ],
    },
];
