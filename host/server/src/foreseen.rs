//! Gives changes the predictions and assertions of the site's state.

use std::net::IpAddr;
use std::sync::Arc;

use linesman_change::Foresight;
use linesman_core::assertion::{Judgement, Prediction};
use linesman_core::{Inventory, Operation, Request};
use linesman_state::{Checking, State};

pub(crate) struct Foreseen(pub State, pub Arc<Inventory>);

#[async_trait::async_trait]
impl Foresight for Foreseen {
    async fn predict(
        &self,
        device: &str,
        change: &Operation,
        from: &[IpAddr],
        request: &Request,
    ) -> Result<Prediction, String> {
        self.0.predict(device, change, from, request).await.map_err(|error| error.to_string())
    }

    async fn check(&self, request: &Request) -> Result<Vec<Judgement>, String> {
        if self.0.assertions().map_err(|error| error.to_string())?.is_none_or(|own| own.is_empty()) {
            return Ok(Vec::new());
        }
        let checked = self.0.check(&Checking::default(), self.1.clone(), request).await;
        checked.map(|it| it.items).map_err(|error| error.to_string())
    }
}
