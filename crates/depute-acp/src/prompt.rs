//! Turns a prompt's blocks of content into one input of a chat.

use serde::Deserialize;
use url::Url;

/// The kinds of content that every agent must take. Depute offers no others.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Block {
    Text { text: String },
    ResourceLink { uri: String },
}

pub(crate) fn input_of(blocks: Vec<Block>) -> String {
    let mut input = String::new();
    for block in blocks {
        match block {
            Block::Text { text } => input.push_str(&text),
            Block::ResourceLink { uri } => input.push_str(&format!(" {} ", mention(uri))),
        }
    }
    input
}

/// A file becomes an attachment, which the user's rules bind as they do any read. Any other link stays text.
fn mention(uri: String) -> String {
    let Ok(url) = Url::parse(&uri) else {
        return uri;
    };
    let Some(path) = url.to_file_path().ok().filter(|_| url.scheme() == "file") else {
        return uri;
    };
    let path = path.to_string_lossy();
    let quote = if path.contains('"') { '\'' } else { '"' };
    match url.fragment() {
        // An editor names the lines of a selection here.
        Some(lines) => format!("@{quote}{path}{quote} ({lines})"),
        None => format!("@{quote}{path}{quote}"),
    }
}
