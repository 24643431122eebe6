//! The address at which a provider serves each wire.
//!
//! An address may have placeholders such as `{AWS_REGION|AWS_DEFAULT_REGION}`, which the first of those
//! variables that is set fills. A last choice of `=text` is a default.

use serde::Deserialize;

/// The error for an address that needs a variable which isn't set.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("its address isn't known; set {0} to one word")]
pub struct MissingVariable(String);

impl MissingVariable {
    /// The variable's name.
    pub fn name(&self) -> &str {
        &self.0
    }
}

/// Where a provider serves one wire.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Route {
    /// Replaces the provider's base URL for this wire.
    pub(crate) base_url: Option<String>,
    /// The variable that overrides the base URL for this wire alone.
    pub(crate) base_url_env: Option<String>,
    /// What follows the base URL. It may have placeholders.
    pub(crate) path: String,
    /// The path with its placeholders filled, once the variables have been read.
    #[serde(skip)]
    pub(crate) filled_path: Option<String>,
}

impl Route {
    /// Appends the path to `base_url`. SDKs differ on how much of the path a base URL holds, so the segments
    /// with which it already ends aren't added again.
    pub(crate) fn append_to(&self, base_url: &str) -> String {
        let path = self.filled_path.as_ref().unwrap_or(&self.path);
        let mut address = base_url.to_owned();
        for segment in segments(path).skip(self.overlap_with(base_url)) {
            address.push('/');
            address.push_str(segment);
        }
        address
    }

    /// How many of the path's first segments `base_url` ends with. A placeholder matches any segment.
    fn overlap_with(&self, base_url: &str) -> usize {
        let template: Vec<_> = segments(&self.path).collect();
        let (_, base_path) = split_origin(base_url);
        let base: Vec<_> = segments(base_path).collect();
        let overlaps_by = |count: usize| {
            let tail = &base[base.len() - count..];
            template
                .iter()
                .zip(tail)
                .all(|(expected, actual)| expected == actual || expected.starts_with('{'))
        };
        (1..=template.len().min(base.len()))
            .rfind(|&count| overlaps_by(count))
            .unwrap_or(0)
    }
}

/// The segments of a path that starts with `/`.
fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').skip(1)
}

/// Splits an address after its `scheme://host`. It may have placeholders, and so needn't be a valid URL.
fn split_origin(address: &str) -> (&str, &str) {
    let third_slash = address.match_indices('/').nth(2);
    address.split_at(third_slash.map_or(address.len(), |(index, _)| index))
}

/// Fills the placeholders for which `variable` has a value, and leaves the others.
pub(crate) fn fill_placeholders<'a>(
    template: &str,
    variable: &impl Fn(&str) -> Option<&'a str>,
) -> String {
    let mut parts = template.split('{');
    let mut filled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (choices, rest) = part.split_once('}').unwrap_or((part, ""));
        let value = choices
            .split('|')
            .find_map(|choice| choice.strip_prefix('=').or_else(|| variable(choice)));
        match value {
            Some(value) if is_plain_name(value) => filled.extend([value, rest]),
            _ => filled.extend(["{", part]),
        }
    }
    filled
}

/// A value with other characters, such as `/`, could make the address lead to another host.
fn is_plain_name(value: &str) -> bool {
    value.starts_with(|c: char| c.is_ascii_alphanumeric())
        && value
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c))
}

/// Fails if the address still has a placeholder.
pub(crate) fn check_filled(address: &str) -> Result<(), MissingVariable> {
    let Some((_, placeholder)) = address.split_once('{') else {
        return Ok(());
    };
    let first_choice = placeholder.split(['|', '}']).next().unwrap_or_default();
    Err(MissingVariable(first_choice.to_owned()))
}

/// Cuts the URL of a whole request back to its base URL. A cloud's console shows the former, and people paste it.
pub(crate) fn strip_request(address: &str) -> &str {
    const REQUEST_STARTS: &[&str] = &[
        "?",
        "/openai/deployments/",
        "/chat/completions",
        "/responses",
        "/v1/messages",
    ];

    let (origin, path) = split_origin(address);
    match REQUEST_STARTS
        .iter()
        .filter_map(|start| path.find(start))
        .min()
    {
        Some(index) => &address[..origin.len() + index],
        None => address,
    }
}
