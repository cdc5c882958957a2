//! What other ways to a device share with SSH: its limits, the stop switch, and its secret patterns.

use linesman_core::{Device, Redact};
use linesman_platforms::Redactor;

use crate::Reader;
use crate::limits::spend;

impl Reader {
    /// With the patterns of the device's platform, or with only the host's and the site's if there is none to load.
    pub async fn redactor(&self, device: Option<&Device>) -> Redact {
        let rules = match device {
            Some(device) => self.rules_of(device).await.ok(),
            None => None,
        };
        // The site's patterns were checked when it was loaded.
        let general = || Redactor::new(&[], &self.shared.site.config.policy.secrets).unwrap_or_default();
        let (redactor, shared) = (rules.map_or_else(general, |rules| rules.redactor.clone()), self.shared.clone());
        Redact::new(move |text| shared.credentials.hide(redactor.redact(text)))
    }

    /// Sends one request in a command's turn. The error says why traffic is halted.
    pub async fn paced<T>(&self, device: &Device, request: impl Future<Output = T>) -> Result<T, String> {
        let target = self.shared.target(&device.name).map_err(|halt| halt.to_string())?;
        let send = async { spend(target.limits.command(self.flow).await, std::pin::pin!(request)).await };
        let sent = self.shared.traffic()?.run_until_cancelled(send).await;
        sent.ok_or_else(|| self.shared.traffic().err().unwrap_or_else(|| "device traffic was halted".to_owned()))
    }
}
