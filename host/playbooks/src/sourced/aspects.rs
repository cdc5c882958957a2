//! What a symptom mentions that no procedure and no source covers.

use linesman_core::symptom::Aspect;
use linesman_core::{Topic, WindowOrigin};

use crate::scene::Scene;

pub const BY_HAND: &str = "Read it with `linesman run`, or configure a model, which can run any permitted command.";

/// Records a gap for each. Switching, VRFs, overlays and tunnels are left to `switching::admit_unexamined`.
pub fn admit_aspects(scene: &mut Scene<'_>) {
    let bench = scene.bench;
    let has = |topic| bench.has_source(topic, None);
    let has_history = bench.window().is_some_and(|it| {
        [Topic::Logs, Topic::Metrics, Topic::Traps].into_iter().any(has) || it.origin == WindowOrigin::Operator
    });
    for aspect in scene.symptom.aspects.clone() {
        let (summary, remedy) = match aspect {
            Aspect::LargePackets | Aspect::Routing | Aspect::FrameErrors | Aspect::Changes => continue,
            Aspect::Switching | Aspect::Vrfs | Aspect::Overlay | Aspect::Tunnels => continue,
            Aspect::Speed => continue,
            Aspect::History if has_history => continue,
            Aspect::Traffic if has(Topic::Metrics) || has(Topic::Flows) => continue,
            Aspect::Intent if has(Topic::Intent) => continue,
            Aspect::History => (
                "History is unavailable: devices show only their present state, and no source here keeps the past.",
                "Look in your monitoring or syslog system for that time.",
            ),
            Aspect::Traffic => (
                "Traffic metrics are unavailable: no source here records load, delay or flows.",
                "Look in your metrics or flow collector.",
            ),
            Aspect::Intent | Aspect::Records => (
                "Change records are unavailable: no source here says who changed what, or what was intended.",
                "Look in your accounting log, configuration backups or source of truth.",
            ),
            Aspect::Optics => ("Optical light levels are unavailable to the playbooks.", BY_HAND),
            Aspect::Hardware => {
                ("Hardware health (CPU, memory, temperature, power) is unavailable to the playbooks.", BY_HAND)
            }
            Aspect::Services => (
                "The playbooks do not examine wireless, time or login services, nor DHCP or DNS beside another subject.",
                BY_HAND,
            ),
        };
        scene.gap(None, summary.to_owned(), Some(remedy.to_owned()));
    }
}
