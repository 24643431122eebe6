//! Turns a page into Markdown.

use std::time::{Duration, Instant};

use htmd::{
    HtmlToMarkdown,
    options::{BulletListMarker, Options},
};
use html5ever::{ParseOpts, parse_document, tendril::TendrilSink};
use markup5ever_rcdom::{Handle, NodeData, RcDom};
use reqwest::Url;

/// What a reader of the page doesn't see as its text.
const UNSEEN: &[&str] = &[
    "script", "style", "noscript", "template", "svg", "canvas", "iframe", "object", "button", "select",
    "link", "meta",
];
/// Converting recurses, and browsers stop near here too.
const MAX_DEPTH: usize = 400;
const STACK_BYTES: usize = 32 << 20;
/// Parsing takes time with the square of the depth, so it goes in pieces, against the clock.
const PIECE_BYTES: usize = 4096;
const TIME_LIMIT: Duration = Duration::from_secs(10);
const TOO_INTRICATE: &str = "its HTML is nested too deeply to be read";
/// Each link that is made absolute repeats the address of its page.
const MAX_GROWTH_BYTES: usize = 32 << 20;

pub(crate) fn markdown(html: String, url: Url) -> Result<String, String> {
    let converting = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || convert(&html, url));
    converting.map_err(|error| error.to_string())?.join().map_err(|_| "its HTML can't be read")?
}

fn convert(mut html: &str, url: Url) -> Result<String, String> {
    let (mut parser, start) = (parse_document(RcDom::default(), ParseOpts::default()), Instant::now());
    while !html.is_empty() {
        let (piece, rest) = html.split_at(html.ceil_char_boundary(PIECE_BYTES));
        parser.process(piece.into());
        html = rest;
        // What is being added lies at the end of each open element.
        let last = |node: &Handle| node.children.borrow().last().cloned();
        let depth = std::iter::successors(Some(parser.tokenizer.sink.sink.document.clone()), last)
            .take(MAX_DEPTH + 1)
            .count();
        if depth > MAX_DEPTH || start.elapsed() > TIME_LIMIT {
            return Err(TOO_INTRICATE.into());
        }
    }
    let document = parser.finish().document;
    tidy(&document, url)?;
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        pad_table_cells: false,
        ..Options::default()
    };
    HtmlToMarkdown::builder().options(options).build().convert(&document).map_err(|error| error.to_string())
}

fn tag(node: &Handle) -> &str {
    if let NodeData::Element { name, .. } = &node.data { &name.local } else { "" }
}

/// Drops what isn't seen, and makes addresses absolute, so that they can be fetched.
fn tidy(document: &Handle, mut base: Url) -> Result<(), String> {
    let (mut pending, mut growth) = (vec![(document.clone(), 0)], 0);
    while let Some((node, depth)) = pending.pop() {
        if depth > MAX_DEPTH || growth > MAX_GROWTH_BYTES {
            return Err(TOO_INTRICATE.into());
        }
        if let NodeData::Element { attrs, .. } = &node.data {
            attrs.borrow_mut().retain_mut(|attribute| match &*attribute.name.local {
                "href" | "src" if attribute.value.starts_with('#') => true,
                "href" | "src" => {
                    let url = base
                        .join(&attribute.value)
                        .ok()
                        .filter(|url| !["data", "javascript"].contains(&url.scheme()));
                    let Some(url) = url else { return false };
                    (attribute.value, growth) = (url.as_str().into(), growth + url.as_str().len());
                    if tag(&node) == "base" {
                        base = url;
                    }
                    true
                }
                // It would follow every link.
                name => name != "title",
            });
        }
        let mut children = node.children.borrow_mut();
        children.retain(|child| !UNSEEN.contains(&tag(child)));
        pending.extend(children.iter().rev().map(|child| (child.clone(), depth + 1)));
    }
    Ok(())
}
