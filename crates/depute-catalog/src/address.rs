//! Where a provider serves each wire. An address may have blanks, such as `{AWS_REGION|AWS_DEFAULT_REGION}`, which
//! the first of those variables that is set fills. A last choice of `=text` is a default.

use serde::Deserialize;

/// A provider's address lacks a variable.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("its address isn't known; set {0} to one word")]
pub struct MissingVariable(String);

impl MissingVariable {
    /// The variable's name.
    pub fn name(&self) -> &str {
        &self.0
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Route {
    /// In place of the provider's.
    pub(crate) base_url: Option<String>,
    /// The variable that overrides the address for this wire alone.
    pub(crate) base_url_env: Option<String>,
    pub(crate) path: String,
    /// The path with its blanks filled.
    #[serde(skip)]
    pub(crate) filled: Option<String>,
}

/// Fills the blanks that it can. A value that is more than a name is passed over, since it could lead elsewhere.
pub(crate) fn fill<'a>(address: &str, variable: &impl Fn(&str) -> Option<&'a str>) -> String {
    let is_name = |value: &&str| {
        value.starts_with(|c: char| c.is_ascii_alphanumeric())
            && value
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c))
    };
    let mut parts = address.split('{');
    let mut filled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (blank, rest) = part.split_once('}').unwrap_or((part, ""));
        let value = blank
            .split('|')
            .find_map(|choice| choice.strip_prefix('=').or_else(|| variable(choice)));
        match value.filter(is_name) {
            Some(value) => filled.extend([value, rest]),
            None => filled.extend(["{", part]),
        }
    }
    filled
}

impl Route {
    /// SDKs differ on how much of the path an address holds, so what `base` already ends with isn't added again.
    pub(crate) fn beneath(&self, base: &str) -> String {
        let pattern = Vec::from_iter(self.path.split('/').skip(1));
        let ending = Vec::from_iter(base.split('/').skip(3));
        let overlaps = |count: &usize| {
            let mut pairs = pattern.iter().zip(&ending[ending.len() - count..]);
            pairs.all(|(ours, theirs)| ours == theirs || ours.starts_with('{'))
        };
        let shared = (1..=pattern.len().min(ending.len()))
            .rev()
            .find(overlaps)
            .unwrap_or(0);
        let path = self.filled.as_ref().unwrap_or(&self.path);
        path.split('/')
            .skip(1 + shared)
            .fold(base.to_owned(), |address, part| address + "/" + part)
    }
}

/// A cloud's console shows the address of a whole request, and people paste that.
pub(crate) fn without_request(address: &str) -> &str {
    const REQUESTS: &[&str] = &[
        "?",
        "/openai/deployments/",
        "/chat/completions",
        "/responses",
        "/v1/messages",
    ];
    let path_start = address
        .match_indices('/')
        .nth(2)
        .map_or(address.len(), |(at, _)| at);
    let end = REQUESTS
        .iter()
        .filter_map(|request| address[path_start..].find(request))
        .min();
    end.map_or(address, |end| &address[..path_start + end])
}

pub(crate) fn whole(address: String) -> Result<String, MissingVariable> {
    match address
        .split_once('{')
        .and_then(|(_, rest)| rest.split(['|', '}']).next())
    {
        Some(variable) => Err(MissingVariable(variable.to_owned())),
        None => Ok(address),
    }
}
