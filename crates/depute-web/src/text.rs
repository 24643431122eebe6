//! Decodes a response's body into text for a model.

use depute_text::one_line;
use encoding_rs::{Encoding, UTF_8};
use reqwest::Url;

use crate::{error::FetchError, html};

/// How far into a page its declaration of a charset is looked for.
const HEAD_BYTES: usize = 4096;
const BINARY_TYPES: &[&str] = &[
    "image/",
    "audio/",
    "video/",
    "font/",
    "application/pdf",
    "application/zip",
];

/// The encoding that `text`, in lower case, names in its first `key=value`.
fn declared_encoding(text: &str, key: &str) -> Option<&'static Encoding> {
    let value = text
        .split(key)
        .skip(1)
        .find_map(|rest| rest.trim_start().strip_prefix('='))?;
    let label = value
        .split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c))
        .find(|word| !word.is_empty())?;
    Encoding::for_label_no_replacement(label.as_bytes())
}

/// The encoding that the start of a document, in lower case, declares.
fn encoding_in_document(head: &str, is_html: bool) -> Option<&'static Encoding> {
    if is_html
        && let Some(start) = head.find("<meta")
        && let Some(encoding) = declared_encoding(&head[start..], "charset")
    {
        return Some(encoding);
    }
    let xml_declaration = head.strip_prefix("<?xml")?.split("?>").next()?;
    declared_encoding(xml_declaration, "encoding")
}

/// Decodes a body, and converts it to Markdown if it is HTML.
pub(crate) fn from_body(bytes: &[u8], content_type: &str, url: &Url) -> Result<String, FetchError> {
    let media_type = content_type.to_lowercase();
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(HEAD_BYTES)]).to_lowercase();
    let is_html = if media_type.is_empty() {
        head.contains("<!doctype html") || head.contains("<html")
    } else {
        media_type.contains("html")
    };
    let encoding = declared_encoding(&media_type, "charset")
        // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
        .or_else(|| encoding_in_document(&head, is_html).map(Encoding::output_encoding))
        .unwrap_or(UTF_8);
    let (text, ..) = encoding.decode(bytes);

    // XML, such as `image/svg+xml`, is text.
    let is_binary_type = BINARY_TYPES
        .iter()
        .any(|prefix| media_type.starts_with(prefix))
        && !media_type.contains("xml");
    if is_binary_type || (!is_html && text.contains('\0')) {
        return Err(FetchError::NotText {
            bytes: bytes.len(),
            content_type: one_line(content_type, 60),
        });
    }
    if is_html {
        html::to_markdown(text.into_owned(), url.clone())
    } else {
        Ok(text.into_owned())
    }
}
