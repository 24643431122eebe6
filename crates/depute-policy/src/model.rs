use depute_text::quoted;
use depute_types::ModelRef;

use crate::{Choice, Policy, Rule};

/// A model, and what to do if its provider no longer has it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ModelChoice {
    /// The model.
    pub model: Choice<ModelRef>,
    /// What to try next, in order. Empty for a model that someone named.
    pub fallbacks: Vec<ModelRef>,
    /// The steps that were passed over, and why.
    pub warnings: Vec<String>,
}

impl ModelChoice {
    /// A model that is never replaced.
    pub fn fixed(value: ModelRef, rule: Rule) -> Self {
        Self {
            model: Choice { value, rule },
            fallbacks: Vec::new(),
            warnings: Vec::new(),
        }
    }
}

/// Why no model could be chosen.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ModelChoiceError {
    /// The choice depends on a session model, and there is none.
    #[error("there is no session model")]
    NoSessionModel,
    /// The caller's own choice matches nothing.
    #[error(
        "`{0}` matches no model of the session's provider; write `provider/id`, or add it to `[aliases]`"
    )]
    NoMatch(String),
}

impl Policy {
    /// Chooses a sub-agent's model: the `flag`, the first of the `agent_file`'s that matches, the
    /// settings, the cheap default of the session's provider, the `session` model.
    pub fn model(
        &self,
        flag: Option<&str>,
        agent_file: &[String],
        session: Option<&ModelRef>,
    ) -> Result<ModelChoice, ModelChoiceError> {
        if let Some(written) = flag {
            let model = self
                .resolve(written, session)?
                .ok_or_else(|| ModelChoiceError::NoMatch(written.into()))?;
            return Ok(ModelChoice::fixed(model, Rule::Flag));
        }
        let mut warnings = Vec::new();
        for (rule, names) in [
            (Rule::AgentFile, agent_file),
            (Rule::Settings, self.model.as_slice()),
        ] {
            for written in names {
                if let Some(model) = self.resolve(written, session)? {
                    return Ok(ModelChoice {
                        warnings,
                        ..ModelChoice::fixed(model, rule)
                    });
                }
            }
            if let Some(session) = session.filter(|_| !names.is_empty()) {
                warnings.push(format!(
                    "`{}` has no model like {}, so the default is used; to choose one, map it under `[aliases]` in the settings",
                    session.provider(),
                    quoted(names),
                ));
            }
        }
        let session = session.ok_or(ModelChoiceError::NoSessionModel)?;
        let mut candidates = self
            .catalog
            .provider(session.provider())
            .map(|p| p.cheap_models())
            .unwrap_or_default();
        let rule = if candidates.is_empty() {
            Rule::Session
        } else {
            Rule::ProviderDefault
        };
        if !candidates.contains(session) {
            candidates.push(session.clone());
        }
        let value = candidates.remove(0);
        Ok(ModelChoice {
            model: Choice { value, rule },
            fallbacks: candidates,
            warnings,
        })
    }

    /// The model that `written` means, if any.
    fn resolve(
        &self,
        written: &str,
        session: Option<&ModelRef>,
    ) -> Result<Option<ModelRef>, ModelChoiceError> {
        let written = self.unalias(written);
        if let Ok(explicit) = written.parse() {
            return Ok(Some(explicit));
        }
        let session = session.ok_or(ModelChoiceError::NoSessionModel)?;
        if ["inherit", session.id()]
            .iter()
            .any(|name| name.eq_ignore_ascii_case(written.trim()))
        {
            return Ok(Some(session.clone()));
        }
        Ok(self
            .catalog
            .provider(session.provider())
            .and_then(|provider| provider.find(written)))
    }
}
