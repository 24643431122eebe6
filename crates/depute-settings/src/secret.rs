//! Settings that may hold a secret, and so are never shown.

use std::fmt;

use serde::Deserialize;
use toml_edit::{DocumentMut, Item, TableLike, Value};

/// The keys whose values are hidden.
const KEYS: [&str; 4] = ["headers", "api_key_command", "env", "client_secret"];
/// The keys under `[TABLE.NAME]` whose values are shown. Any other is a slip, such as `api_key`, and so is hidden too.
const PLAIN_KEYS: [(&str, &[&str]); 2] = [
    (
        "providers",
        &[
            "base_url",
            "wire",
            "api_key_env",
            "sign_in_url",
            "callback_port",
            "context_window",
            "price",
        ],
    ),
    (
        "mcp",
        &[
            "command",
            "args",
            "cwd",
            "url",
            "always",
            "timeout",
            "client_id",
            "client_metadata_url",
            "callback_port",
        ],
    ),
];
const HIDDEN: &str = "[hidden]";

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

/// Hides them wherever they stand, since a file is listed in order to find what is misplaced in it.
pub(crate) fn hide(document: &mut DocumentMut) {
    hide_in(document.as_item_mut(), false);
    for (table, plain) in PLAIN_KEYS {
        let entries = document.get_mut(table).and_then(Item::as_table_like_mut);
        for (_, entry) in entries.into_iter().flat_map(|entries| entries.iter_mut()) {
            let settings = entry
                .as_table_like_mut()
                .into_iter()
                .flat_map(|entry| entry.iter_mut());
            settings.for_each(|(key, item)| hide_in(item, !plain.contains(&key.get())));
        }
    }
}

fn hide_in(item: &mut Item, is_secret: bool) {
    if let Some(table) = item.as_table_like_mut() {
        hide_among(table, is_secret);
    } else if is_secret {
        let mut hidden = Value::from(HIDDEN);
        item.as_value()
            .inspect(|value| hidden.decor_mut().clone_from(value.decor()));
        *item = hidden.into();
    } else if let Some(tables) = item.as_array_of_tables_mut() {
        tables.iter_mut().for_each(|table| hide_among(table, false));
    } else if let Some(values) = item.as_array_mut() {
        values
            .iter_mut()
            .filter_map(Value::as_inline_table_mut)
            .for_each(|table| hide_among(table, false));
    }
}

fn hide_among(table: &mut dyn TableLike, is_secret: bool) {
    table
        .iter_mut()
        .for_each(|(key, item)| hide_in(item, is_secret || KEYS.contains(&key.get())));
}
