//! What a session's settings come to at this moment, after a chat has switched some.

use std::sync::Arc;

use depute_catalog::UnknownProvider;
use depute_policy::{Guards, Rule};
use depute_types::{ModelRef, ModelSpec, Restrictions};

use super::planner::Planner;
use super::{
    details::{Plan, Role},
    environment::Environment,
};
use crate::{rules::Reload, start_error::StartError};

impl Planner {
    /// Prepares to plan some agents within a run: takes up any new denials from the files of rules, and gives the
    /// environment for their prompts.
    pub(crate) fn environment(&self) -> Environment {
        self.rulebook.reload(Reload::OnlyStricter);
        Environment::of(self.sandbox.base(), self.registry.folders())
    }

    pub(crate) fn current_guards(&self) -> Guards {
        let switched = *self.switched_auto_approve.lock();
        Guards {
            auto_approve: switched.unwrap_or(self.guards.auto_approve),
            ..self.guards
        }
    }

    pub(crate) fn session_model(&self) -> Option<ModelRef> {
        self.switched_model
            .lock()
            .clone()
            .or_else(|| self.configured_model.clone())
    }

    /// Whether a sub-agent runs on `spec` by its provider's default, and pays less for it than the session does.
    pub(crate) fn is_cheaper_default(&self, plan: &Plan, spec: &ModelSpec) -> bool {
        if plan.model.rule != Rule::ProviderDefault {
            return false;
        }
        let Ok(Some(session)) = self.optional_spec(self.session_model().as_ref()) else {
            return false;
        };
        let is_cheaper = spec
            .price
            .zip(session.price)
            .is_none_or(|(own, sessions)| own.output < sessions.output);
        session.model != spec.model && is_cheaper
    }

    /// `restrictions`, with the user's limits on turns and time if the role has any.
    pub(crate) fn with_limits(&self, role: &Role, restrictions: Restrictions) -> Restrictions {
        match role {
            Role::Main { .. } => restrictions,
            Role::SubAgent { .. } => restrictions
                .turns_at_most(Some(self.limits.max_turns))
                .time_at_most(Some(self.limits.timeout)),
        }
    }

    /// `restrictions`, with those of the user's that stay with a run when it is resumed: denials, isolation and verification.
    pub(crate) fn with_users_restrictions(&self, restrictions: Restrictions) -> Restrictions {
        restrictions
            .by_patterns(&self.rulebook.recorded_denials)
            .isolated(self.isolate)
            .verified_for_user(self.verify.as_deref())
    }

    /// What binds an agent of this plan in this session, and after any resume. Approvals and limits are no part of it.
    pub(crate) fn recorded_restrictions(&self, plan: &Plan) -> Restrictions {
        self.with_users_restrictions(plan.narrowed_restrictions())
            .read_only(self.guards.read_only)
    }

    /// Fails if some rules couldn't be read.
    pub(crate) fn check_rules(&self) -> Result<(), StartError> {
        match self.rulebook.load_error() {
            Some(message) => Err(StartError::Rules(message)),
            None => Ok(()),
        }
    }

    pub(crate) fn spec_of(&self, model: &ModelRef) -> Result<Arc<ModelSpec>, UnknownProvider> {
        self.model_specs.get(model, &self.policy.catalog)
    }

    pub(super) fn optional_spec(
        &self,
        model: Option<&ModelRef>,
    ) -> Result<Option<Arc<ModelSpec>>, UnknownProvider> {
        model.map(|model| self.spec_of(model)).transpose()
    }
}
