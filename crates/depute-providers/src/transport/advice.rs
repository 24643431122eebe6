//! Words the error that ends a request, with what the user can do about it.

use std::time::Duration;

use depute_types::{ModelError, ModelErrorKind};

use super::{MAX_ATTEMPTS, Transport};
use crate::{endpoint::Endpoint, sign_in};

impl Transport {
    pub(super) fn limit_reached(&self, cause: &str, time: Duration) -> ModelError {
        let seconds = time.as_secs().saturating_add(1);
        let advice = format!(
            "The limit ends in {}: resume then, choose another model, or wait for it with --max-wait {seconds}",
            humantime::format_duration(Duration::from_secs(time.as_secs()))
        );
        self.error(ModelErrorKind::Quota, cause, Some(advice))
            .ending_in(time)
    }

    pub(super) fn error(
        &self,
        kind: ModelErrorKind,
        cause: &str,
        advice: Option<String>,
    ) -> ModelError {
        let cause = cause.trim_end_matches('.');
        let advice = advice.unwrap_or_else(|| self.default_advice(kind));
        ModelError::new(kind, format!("{}: {cause}. {advice}", self.spec.model))
    }

    fn default_advice(&self, kind: ModelErrorKind) -> String {
        let Endpoint {
            provider,
            credential,
            ..
        } = &self.shared.endpoint;
        match kind {
            ModelErrorKind::Credentials => credential
                .as_ref()
                .and_then(|credential| credential.advice_if_rejected(provider))
                .unwrap_or_else(|| {
                    format!(
                        "The key was not accepted: {}",
                        sign_in::how_to_sign_in(provider)
                    )
                }),
            ModelErrorKind::Quota => {
                "The account's quota is spent: add credit, wait, or choose another model".into()
            }
            ModelErrorKind::UnknownModel => {
                "Choose another from `depute models`, or map this one under `[aliases]`".into()
            }
            ModelErrorKind::Overflow => "The request doesn't fit the model's window".into(),
            ModelErrorKind::RetriesSpent => {
                let origin = self.origin();
                format!("All {MAX_ATTEMPTS} attempts failed: check the server at {origin}")
            }
            _ => format!("The server at {} refused the request", self.origin()),
        }
    }

    /// The scheme, host and port of the provider's server.
    fn origin(&self) -> String {
        let route = self.adapter.route(&self.spec);
        let url = self.shared.endpoint.url(&self.spec, &route, None);
        url.map(|url| url.origin().ascii_serialization())
            .unwrap_or_default()
    }
}
