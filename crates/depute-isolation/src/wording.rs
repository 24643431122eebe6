//! Phrases that several messages share.

use camino::Utf8Path;
use depute_text as text;

/// Quotes and joins `items`, and cuts the list off after 500 characters.
pub(crate) fn short_list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    text::cut(&text::quoted(items), 500).into_owned()
}

/// Quotes and joins `items`, and cuts the list off after 1,000 characters.
pub(crate) fn long_list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    text::cut(&text::quoted(items), 1000).into_owned()
}

/// Names a folder of the project. The empty path is the project itself.
pub(crate) fn folder_name(folder: &Utf8Path) -> String {
    if folder == "" {
        "the project".into()
    } else {
        format!("`{folder}`")
    }
}
