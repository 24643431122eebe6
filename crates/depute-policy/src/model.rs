//! Chooses a sub-agent's model.

use depute_text::quoted;
use depute_types::ModelRef;

use crate::{Choice, Policy, Rule};

/// A model, and what to do if its provider no longer has it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ModelChoice {
    /// The model, and the rule that chose it.
    pub model: Choice<ModelRef>,
    /// What to try next, in order. Empty for a model that someone named.
    pub fallbacks: Vec<ModelRef>,
    /// A warning for each source whose models matched nothing.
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
    /// Chooses a sub-agent's model from the first source that gives one.
    ///
    /// The sources are the `flag`, the first of the `agent_file`'s models that matches, the
    /// settings, the cheap default of the session's provider, and the `session` model.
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
            if !names.is_empty()
                && let Some(session) = session
            {
                warnings.push(format!(
                    "`{}` has no model like {}, so the default is used; to choose one, map it under `[aliases]` in the settings",
                    session.provider(),
                    quoted(names),
                ));
            }
        }
        let session = session.ok_or(ModelChoiceError::NoSessionModel)?;
        Ok(ModelChoice {
            warnings,
            ..self.default_model(session)
        })
    }

    /// What is doubtful about the models that an agent's file names, if anything is.
    pub fn doubt_about_models(
        &self,
        names: &[String],
        session: Option<&ModelRef>,
    ) -> Option<String> {
        for written in names {
            match self.resolve(written, session) {
                Ok(Some(model)) => return self.doubt_about(&model),
                // Without a session model, any provider may come to be the one.
                Err(_) if self.is_known_anywhere(written) => return None,
                _ => {}
            }
        }
        let lacks = match session {
            Some(session) => format!("`{}` has no", session.provider()),
            None => "no provider has a".into(),
        };
        (!names.is_empty()).then(|| {
            format!(
                "{lacks} model like {}, so the default is used; correct the name, or map it under `[aliases]` in the settings",
                quoted(names)
            )
        })
    }

    /// Says so if the model's provider is unknown, or if the catalogue should have the model and lacks it.
    pub fn doubt_about(&self, model: &ModelRef) -> Option<String> {
        match self.catalog.spec(model) {
            Err(unknown) => Some(unknown.to_string()),
            Ok(spec) if spec.max_output.is_some() => None,
            Ok(_) => {
                let provider = self.catalog.provider(model.provider())?;
                let lack =
                    format!("the catalogue lacks `{model}`, so its price and window are unknown");
                match provider.near_miss(model.id()) {
                    Some(meant) => Some(format!("{lack}; did you mean `{meant}`?")),
                    // The catalogue has no list of a local server's models, or of some gateways'.
                    None => provider
                        .models()
                        .next()
                        .map(|_| format!("{lack}; `depute models` lists those that it has")),
                }
            }
        }
    }

    fn is_known_anywhere(&self, written: &str) -> bool {
        let name = self.unalias(written).trim();
        let mut providers = self.catalog.providers().iter();
        name.eq_ignore_ascii_case("inherit")
            || providers.any(|provider| provider.find(name).is_some())
    }

    /// The first cheap model of the session's provider. The others, and then the session model, are its fallbacks.
    fn default_model(&self, session: &ModelRef) -> ModelChoice {
        let provider = self.catalog.provider(session.provider());
        let mut candidates = provider
            .map(|provider| provider.cheap_models())
            .unwrap_or_default();
        if candidates.is_empty() {
            return ModelChoice::fixed(session.clone(), Rule::Session);
        }
        if !candidates.contains(session) {
            candidates.push(session.clone());
        }
        let first = candidates.remove(0);
        ModelChoice {
            fallbacks: candidates,
            ..ModelChoice::fixed(first, Rule::ProviderDefault)
        }
    }

    /// The model that `written` means, if any. A name without a provider is looked up in the session's.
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
        let name = written.trim();
        if name.eq_ignore_ascii_case("inherit") || name.eq_ignore_ascii_case(session.id()) {
            return Ok(Some(session.clone()));
        }
        let provider = self.catalog.provider(session.provider());
        Ok(provider.and_then(|provider| provider.find(written)))
    }
}
