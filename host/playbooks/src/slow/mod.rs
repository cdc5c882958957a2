//! "It is slow": what holds back a flow that gets through. No cause here is sure, since throughput is not measured.

mod connections;
mod delay;
mod hosts;
mod policers;
mod queues;

use linesman_core::symptom::{Aspect, Complaint};

pub use self::connections::examine_tables;
use crate::cause::{Cause, doubted};
use crate::journey::Journey;
use crate::scene::Scene;

pub fn is_asked(scene: &Scene<'_>) -> bool {
    scene.symptom.complaint == Complaint::Slow || scene.symptom.has(Aspect::Speed)
}

/// What the devices state comes before what was timed, since a full queue shows as delay too.
pub async fn examine(scene: &mut Scene<'_>, journey: &Journey) -> Vec<Cause> {
    let mut causes = policers::examine_rules(scene, journey);
    causes.extend(queues::examine(scene, journey).await);
    causes.extend(hosts::examine(scene, journey).await);
    if causes.is_empty() {
        causes = delay::examine(scene, journey).await;
    }
    doubted(causes)
}
