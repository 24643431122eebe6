//! Settings that may hold a secret, and so are never shown.

use std::fmt;

use serde::Deserialize;
use toml_edit::{DocumentMut, Item, TableLike, Value};

const HIDDEN: &str = "[hidden]";

/// The keys whose values are hidden wherever they stand.
const SECRET_KEYS: &[&str] = &["headers", "api_key_command", "env", "client_secret"];

/// The keys under `[providers.NAME]` whose values are shown.
const PUBLIC_PROVIDER_KEYS: &[&str] = &[
    "base_url",
    "cloud",
    "wire",
    "api_key_env",
    "sign_in_url",
    "callback_port",
    "callback_url",
    "scopes",
    "context_window",
    "price",
];

/// The keys under `[mcp.NAME]` whose values are shown.
const PUBLIC_SERVER_KEYS: &[&str] = &[
    "command",
    "args",
    "cwd",
    "url",
    "always",
    "timeout",
    "client_id",
    "client_metadata_url",
    "callback_port",
    "callback_url",
    "scopes",
];

/// A setting's text, which its `Debug` form hides.
#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(transparent)]
pub struct Secret(String);

impl Secret {
    /// The text itself.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Secret {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(HIDDEN)
    }
}

/// Hides every value that may be a secret.
///
/// People list the file in order to find a mistake in it, so this also covers a secret key in the wrong table, and an
/// unknown key such as `api_key` under a provider or a server.
pub(crate) fn redact(document: &mut DocumentMut) {
    hide_secret_keys(document.as_item_mut());
    hide_other_keys(document, "providers", PUBLIC_PROVIDER_KEYS);
    hide_other_keys(document, "mcp", PUBLIC_SERVER_KEYS);
}

/// Hides all but `public_keys` in each `[section.NAME]`.
fn hide_other_keys(document: &mut DocumentMut, section: &str, public_keys: &[&str]) {
    let Some(entries) = document.get_mut(section).and_then(Item::as_table_like_mut) else {
        return;
    };
    for (_, entry) in entries.iter_mut() {
        let Some(table) = entry.as_table_like_mut() else {
            continue;
        };
        for (key, item) in table.iter_mut() {
            if !public_keys.contains(&key.get()) {
                hide(item);
            }
        }
    }
}

/// Hides the values of [`SECRET_KEYS`] at any depth beneath `item`.
fn hide_secret_keys(item: &mut Item) {
    if let Some(table) = item.as_table_like_mut() {
        hide_secret_keys_in(table);
    } else if let Some(tables) = item.as_array_of_tables_mut() {
        for table in tables.iter_mut() {
            hide_secret_keys_in(table);
        }
    } else if let Some(values) = item.as_array_mut() {
        for table in values.iter_mut().filter_map(Value::as_inline_table_mut) {
            hide_secret_keys_in(table);
        }
    }
}

fn hide_secret_keys_in(table: &mut dyn TableLike) {
    for (key, item) in table.iter_mut() {
        if SECRET_KEYS.contains(&key.get()) {
            hide(item);
        } else {
            hide_secret_keys(item);
        }
    }
}

/// Hides a value, or every value in a table. Keys and comments stay.
fn hide(item: &mut Item) {
    if let Some(table) = item.as_table_like_mut() {
        for (_, item) in table.iter_mut() {
            hide(item);
        }
        return;
    }
    let mut hidden = Value::from(HIDDEN);
    if let Some(value) = item.as_value() {
        hidden.decor_mut().clone_from(value.decor());
    }
    *item = hidden.into();
}
