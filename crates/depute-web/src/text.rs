//! Makes text of a reply's bytes.

use depute_text::one_line;
use encoding_rs::{Encoding, UTF_8};
use reqwest::Url;

use crate::html;

/// How far into a page its declaration of a charset is looked for.
const HEAD_BYTES: usize = 4096;
const NOT_TEXT: &[&str] = &[
    "image/",
    "audio/",
    "video/",
    "font/",
    "application/pdf",
    "application/zip",
];

/// The encoding that `text`, in lower case, names after its first `key`.
fn declared(text: &str, key: &str) -> Option<&'static Encoding> {
    let value = text
        .split(key)
        .skip(1)
        .find_map(|rest| rest.trim_start().strip_prefix('='))?;
    let label = value
        .split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c))
        .find(|word| !word.is_empty())?;
    Encoding::for_label_no_replacement(label.as_bytes())
}

pub(crate) fn of(bytes: &[u8], content_type: &str, url: &Url) -> Result<String, String> {
    let (kind, head) = (
        content_type.to_lowercase(),
        String::from_utf8_lossy(&bytes[..bytes.len().min(HEAD_BYTES)]).to_lowercase(),
    );
    let is_html = kind.contains("html")
        || (kind.is_empty()
            && ["<!doctype html", "<html"]
                .iter()
                .any(|it| head.contains(it)));
    // Text that can be read as ASCII is not UTF-16, whatever it says.
    let in_page = || {
        let (meta, xml) = (
            head.find("<meta").filter(|_| is_html),
            head.strip_prefix("<?xml")
                .and_then(|it| it.split("?>").next()),
        );
        meta.and_then(|at| declared(&head[at..], "charset"))
            .or_else(|| declared(xml?, "encoding"))
            .map(Encoding::output_encoding)
    };
    let text = declared(&kind, "charset")
        .or_else(in_page)
        .unwrap_or(UTF_8)
        .decode(bytes)
        .0;
    if (NOT_TEXT.iter().any(|it| kind.starts_with(it)) && !kind.contains("xml"))
        || (!is_html && text.contains('\0'))
    {
        return Err(format!(
            "it is not text, but {} bytes of `{}`",
            bytes.len(),
            one_line(content_type, 60)
        ));
    }
    if is_html {
        html::markdown(text.into_owned(), url.clone())
    } else {
        Ok(text.into_owned())
    }
}
