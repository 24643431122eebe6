//! A provider: its address, its credentials and its models.

use std::collections::{BTreeMap, BTreeSet};

use depute_types::{HostedSearch, ModelRef, Price, Quirk, Wire};
use serde::Deserialize;

use crate::{
    address::{self, MissingVariable, Route, fill_placeholders},
    ids::{self, NormalizedId},
};

/// How a provider signs people in, where that takes more than a key.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignIn {
    /// The steps of the sign-in.
    pub flow: Flow,
    /// The address of the service that issues tokens.
    pub url: String,
    /// The loopback port to which a browser comes back; 0 takes a free one.
    #[serde(default)]
    pub callback_port: u16,
    /// The address at which the tokens are used, unless they name one themselves. With `None`, they
    /// are sent only to the provider's `base_url`.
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

/// A server for the user's own machine. Each reports its context window in its own way.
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
    /// The provider's id, which stands before the `/` in its models' names.
    pub id: String,
    /// The provider's address, in the form that its wire's official SDK takes.
    pub base_url: String,
    /// The variable that overrides the address.
    pub base_url_env: Option<String>,
    /// The variables that hold the key, best first.
    #[serde(default)]
    pub key_env: Vec<String>,
    /// Further variables, whose token is sent as `Authorization: Bearer`.
    #[serde(default)]
    pub bearer_env: Vec<String>,
    /// A shell command that prints the key, for when nothing else gives one.
    pub key_command: Option<String>,
    /// The header that takes the key, in place of the wire's own.
    pub key_header: Option<String>,
    /// The variable that holds further headers, one `Name: value` to a line.
    pub headers_env: Option<String>,
    /// Whether every wire takes the key as `Authorization: Bearer`.
    #[serde(default)]
    pub always_bearer: bool,
    /// The provider's sign-in, if it has one.
    pub sign_in: Option<SignIn>,
    /// The header that names a conversation.
    pub session_header: Option<String>,
    /// Overrides the context window of all the provider's models.
    pub context_window: Option<u32>,
    /// Overrides the price of all the provider's models.
    pub price: Option<Price>,
    /// The kind of server, if the provider runs on the user's own machine. Then no key is needed, and no price applies.
    pub local: Option<LocalServer>,
    /// Whether the provider is a company's cloud account, whose models run only when they are named in full.
    #[serde(default)]
    pub cloud: bool,
    /// Whether a subscription pays for the models, so that the vendor's prices don't apply.
    #[serde(default)]
    pub(crate) unpriced: bool,
    #[serde(default)]
    pub(crate) quirks: BTreeSet<Quirk>,
    #[serde(default)]
    pub(crate) models: Vec<String>,
    /// Patterns of the models that cache only at breakpoints, if the provider is known to take those.
    #[serde(default)]
    pub(crate) cache_breakpoints: Vec<String>,
    /// What a cloud charges on each wire outside its global endpoint, as a factor on the maker's price.
    #[serde(default)]
    regional_factor: BTreeMap<Wire, f64>,
    /// The wires on which the provider searches the web.
    #[serde(default)]
    pub(crate) search: BTreeMap<Wire, HostedSearch>,
    /// The wire of the models that match none of `wires`.
    wire: Wire,
    /// Patterns of model ids, each with the wire of those models.
    #[serde(default)]
    wires: Vec<(String, Wire)>,
    #[serde(default)]
    routes: BTreeMap<Wire, Route>,
    /// Replacements for the filled addresses that don't follow their template, such as one region's.
    #[serde(default)]
    moved: BTreeMap<String, String>,
    session_model: Option<String>,
    #[serde(default)]
    cheap_models: Vec<String>,
    #[serde(skip)]
    key_required: bool,
}

impl Provider {
    /// Creates a provider that needs no key.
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
            cache_breakpoints: Vec::new(),
            regional_factor: BTreeMap::new(),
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

    /// Sends all requests to `url`, even those whose sign-in names another address.
    pub fn set_base_url(&mut self, url: impl Into<String>) {
        self.base_url = url.into();
        for route in self.routes.values_mut() {
            route.base_url = None;
        }
        if let Some(sign_in) = &mut self.sign_in {
            sign_in.base_url = None;
        }
    }

    /// Takes the address, or its parts that differ by account, from the environment variables that the
    /// provider's SDK reads. `variable` looks one up.
    pub fn read_variables<'a>(&mut self, variable: impl Fn(&str) -> Option<&'a str>) {
        let fill_url = |template: &str| {
            let url = fill_placeholders(template, &variable);
            self.moved.get(&url).cloned().unwrap_or(url)
        };
        for route in self.routes.values_mut() {
            route.base_url = match route.base_url_env.as_deref().and_then(&variable) {
                Some(url) => Some(url.to_owned()),
                None => route.base_url.as_deref().map(fill_url),
            };
            route.filled_path = Some(fill_placeholders(&route.path, &variable));
        }
        match self.base_url_env.as_deref().and_then(&variable) {
            Some(url) => self.set_base_url(url),
            None => self.base_url = fill_url(&self.base_url),
        }
    }

    /// The address at which the provider serves this wire, in the form that the wire's official SDK takes.
    pub fn address(&self, wire: Wire) -> Result<String, MissingVariable> {
        let route = self.routes.get(&wire);
        let mut base_url = route
            .and_then(|route| route.base_url.as_deref())
            .unwrap_or(&self.base_url);
        if self.cloud {
            base_url = address::strip_request(base_url);
        }
        let base_url = base_url.trim().trim_end_matches('/');
        let address = match route {
            Some(route) => route.append_to(base_url),
            None => base_url.to_owned(),
        };
        address::check_filled(&address)?;
        Ok(address)
    }

    /// The variable that the address needs, if none of the provider's wires has a complete address.
    pub fn missing_variable(&self) -> Option<MissingVariable> {
        let missing = self.address(self.wire).err()?;
        let has_usable_route = self.routes.keys().any(|&wire| self.address(wire).is_ok());
        (!has_usable_route).then_some(missing)
    }

    /// Puts all the models on one wire. It is served at the base URL itself, or at a cloud's path for that wire.
    pub fn set_wire(&mut self, wire: Wire) {
        self.wire = wire;
        self.wires.clear();
        if !self.cloud {
            self.routes.clear();
        }
    }

    /// Makes `variable` the only source of the key, which is then required.
    pub fn set_key_env(&mut self, variable: impl Into<String>) {
        self.key_env = vec![variable.into()];
        self.bearer_env.clear();
        self.key_command = None;
        self.key_required = true;
    }

    /// Whether the provider can't be called without credentials.
    pub fn needs_key(&self) -> bool {
        self.key_required || self.cloud || (self.local.is_none() && !self.key_env.is_empty())
    }

    /// The provider's model for a main agent, when the user names none.
    pub fn session_model(&self) -> Option<ModelRef> {
        self.session_model.as_deref().map(|id| self.model(id))
    }

    /// The provider's default model for sub-agents, and then that model's successors.
    pub fn cheap_models(&self) -> Vec<ModelRef> {
        self.cheap_models.iter().map(|id| self.model(id)).collect()
    }

    /// The models that the provider is known to have, best first.
    pub fn models(&self) -> impl Iterator<Item = ModelRef> {
        self.models.iter().map(|id| self.model(id))
    }

    /// The provider's model that an informal name such as `sonnet` or `GPT-4.1 (copilot)` means.
    pub fn find(&self, name: &str) -> Option<ModelRef> {
        self.models
            .iter()
            .find(|id| ids::loosely_means(name, id))
            .map(|id| self.model(id))
    }

    /// The provider's known model of which `id` is probably a misspelling.
    pub fn near_miss(&self, id: &str) -> Option<ModelRef> {
        let known = depute_text::closest(id, self.models.iter().map(String::as_str))?;
        Some(self.model(known))
    }

    /// The factor on the maker's price. Bedrock has its global endpoint in the model's id, and Vertex in the address.
    pub(crate) fn price_factor(&self, id: &str, wire: Wire) -> f64 {
        let Some(&factor) = self.regional_factor.get(&wire) else {
            return 1.0;
        };
        let is_global = id.starts_with("global.")
            || self
                .address(wire)
                .is_ok_and(|address| address.contains("/locations/global/"));
        if is_global { 1.0 } else { factor }
    }

    pub(crate) fn wire_for(&self, id: &NormalizedId) -> Wire {
        self.wires
            .iter()
            .find(|(pattern, _)| id.matches(pattern))
            .map_or(self.wire, |&(_, wire)| wire)
    }

    /// Whether a row of the catalogue with this list of `providers` applies. An empty list means all of them.
    pub(crate) fn is_selected_by(&self, providers: &[String]) -> bool {
        providers.is_empty() || providers.contains(&self.id)
    }

    fn model(&self, id: &str) -> ModelRef {
        ModelRef::new(&self.id, id)
    }
}
