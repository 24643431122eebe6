use std::collections::{BTreeMap, BTreeSet};

use depute_types::{HostedSearch, ModelRef, Price, Quirk, Wire};
use serde::Deserialize;

use crate::{
    ids,
    route::{self, MissingVariable, Route},
};

/// How a provider signs people in, where that takes more than a key.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignIn {
    /// The steps.
    pub flow: Flow,
    /// The address of the service that issues tokens.
    pub url: String,
    /// The loopback port to which a browser comes back; 0 takes a free one.
    #[serde(default)]
    pub callback_port: u16,
    /// Where its tokens are used, unless they name a place themselves. `None` keeps them to the
    /// provider's `base_url`.
    pub base_url: Option<String>,
}

/// The steps of a sign-in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Flow {
    /// OAuth in a browser.
    ChatGpt,
    /// A GitHub token, whose account names the host.
    Github,
}

/// A server for the user's own machine. Each tells its window in its own way.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum LocalServer {
    Ollama,
    LlamaCpp,
    LmStudio,
    Vllm,
}

/// A service that runs models.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Provider {
    /// What stands before the `/` in its models' names.
    pub id: String,
    /// Its address, in the form that its wire's official SDK takes.
    pub base_url: String,
    /// The variable that overrides the address.
    pub base_url_env: Option<String>,
    /// The variables that hold its key, best first.
    #[serde(default)]
    pub key_env: Vec<String>,
    /// Further variables, whose token is sent as `Authorization: Bearer`.
    #[serde(default)]
    pub bearer_env: Vec<String>,
    /// A shell command that prints its key, for when nothing else gives one.
    pub key_command: Option<String>,
    /// The header that takes its key, in place of the wire's own.
    pub key_header: Option<String>,
    /// The variable that holds further headers, one `Name: value` to a line.
    pub headers_env: Option<String>,
    /// Whether every wire takes its key as `Authorization: Bearer`.
    #[serde(default)]
    pub always_bearer: bool,
    /// Its sign-in, if it has one.
    pub sign_in: Option<SignIn>,
    /// The header that names a conversation.
    pub session_header: Option<String>,
    /// Overrides the window of all its models.
    pub context_window: Option<u32>,
    /// Overrides the price of all its models.
    pub price: Option<Price>,
    /// Which server it is, if it runs on the user's own machine. Then no key is needed, and no price applies.
    pub local: Option<LocalServer>,
    /// Whether it is a company's cloud account, whose models run only when they are named in full.
    #[serde(default)]
    pub cloud: bool,
    #[serde(default)]
    pub(crate) unpriced: bool,
    #[serde(default)]
    pub(crate) quirks: BTreeSet<Quirk>,
    #[serde(default)]
    pub(crate) models: Vec<String>,
    /// The wires on which it searches the web.
    #[serde(default)]
    pub(crate) search: BTreeMap<Wire, HostedSearch>,
    wire: Wire,
    #[serde(default)]
    wires: Vec<(String, Wire)>,
    #[serde(default)]
    routes: BTreeMap<Wire, Route>,
    /// Addresses that don't follow the pattern.
    #[serde(default)]
    moved: BTreeMap<String, String>,
    session_model: Option<String>,
    #[serde(default)]
    cheap_models: Vec<String>,
    #[serde(skip)]
    key_required: bool,
}

impl Provider {
    /// An endpoint that takes no key.
    pub fn new(id: impl Into<String>, base_url: impl Into<String>, wire: Wire) -> Self {
        Self {
            id: id.into(),
            base_url: base_url.into(),
            base_url_env: None,
            key_env: Vec::new(),
            bearer_env: Vec::new(),
            key_command: None,
            key_header: None,
            headers_env: None,
            always_bearer: false,
            sign_in: None,
            session_header: None,
            context_window: None,
            price: None,
            local: None,
            cloud: false,
            unpriced: false,
            quirks: BTreeSet::new(),
            models: Vec::new(),
            search: BTreeMap::new(),
            wire,
            wires: Vec::new(),
            routes: BTreeMap::new(),
            moved: BTreeMap::new(),
            session_model: None,
            cheap_models: Vec::new(),
            key_required: false,
        }
    }

    /// Sends all its requests to `url`, whatever the credential says.
    pub fn set_base_url(&mut self, url: impl Into<String>) {
        self.base_url = url.into();
        self.routes
            .values_mut()
            .for_each(|route| route.base_url = None);
        if let Some(sign_in) = &mut self.sign_in {
            sign_in.base_url = None;
        }
    }

    /// Takes its address, or the parts that differ by account, from the variables that its SDK reads.
    pub fn read_variables<'a>(&mut self, variable: impl Fn(&str) -> Option<&'a str>) {
        let moved = |address: String| self.moved.get(&address).cloned().unwrap_or(address);
        for route in self.routes.values_mut() {
            let given = route
                .base_url_env
                .as_deref()
                .and_then(&variable)
                .map(str::to_owned);
            route.base_url = given.or(route
                .base_url
                .as_ref()
                .map(|url| moved(route::fill(url, &variable))));
            route.filled = Some(route::fill(&route.path, &variable));
        }
        match self.base_url_env.as_deref().and_then(&variable) {
            Some(url) => self.set_base_url(url),
            None => self.base_url = moved(route::fill(&self.base_url, &variable)),
        }
    }

    /// Where it serves this wire, in the form that the wire's official SDK takes.
    pub fn address(&self, wire: Wire) -> Result<String, MissingVariable> {
        let route = self.routes.get(&wire);
        let base = route
            .and_then(|route| route.base_url.as_ref())
            .unwrap_or(&self.base_url);
        let base = if self.cloud {
            route::without_request(base)
        } else {
            base
        }
        .trim()
        .trim_end_matches('/');
        route::whole(route.map_or_else(|| base.to_owned(), |route| route.beneath(base)))
    }

    /// What its address lacks, if none of its wires has a whole one.
    pub fn missing_variable(&self) -> Option<MissingVariable> {
        self.address(self.wire)
            .err()
            .filter(|_| self.routes.keys().all(|&wire| self.address(wire).is_err()))
    }

    /// Puts all its models on one wire: directly beneath its address, or where a cloud serves that wire.
    pub fn set_wire(&mut self, wire: Wire) {
        (self.wire, self.wires) = (wire, Vec::new());
        self.routes.retain(|_, _| self.cloud);
    }

    /// Makes `variable` the only one that holds its key, which is then required.
    pub fn set_key_env(&mut self, variable: impl Into<String>) {
        (self.key_env, self.bearer_env, self.key_required) =
            (vec![variable.into()], Vec::new(), true);
        self.key_command = None;
    }

    /// Whether it can't be called without credentials.
    pub fn needs_key(&self) -> bool {
        self.key_required || self.cloud || (self.local.is_none() && !self.key_env.is_empty())
    }

    /// Its model for a main agent, when the user names none.
    pub fn session_model(&self) -> Option<ModelRef> {
        self.session_model.as_deref().map(|id| self.model(id))
    }

    /// Its default for sub-agents, then that model's successors.
    pub fn cheap_models(&self) -> Vec<ModelRef> {
        self.cheap_models.iter().map(|id| self.model(id)).collect()
    }

    /// The models that it is known to have, best first.
    pub fn models(&self) -> impl Iterator<Item = ModelRef> {
        self.models.iter().map(|id| self.model(id))
    }

    /// The model that a loose name such as `sonnet` or `GPT-4.1 (copilot)` means here.
    pub fn find(&self, name: &str) -> Option<ModelRef> {
        self.models
            .iter()
            .find(|id| ids::loosely_means(name, id))
            .map(|id| self.model(id))
    }

    pub(crate) fn wire(&self, key: &str) -> Wire {
        self.wires
            .iter()
            .find(|(pattern, _)| depute_text::wildcard_matches(pattern, key))
            .map_or(self.wire, |&(_, wire)| wire)
    }

    fn model(&self, id: &str) -> ModelRef {
        ModelRef::new(&self.id, id)
    }
}
