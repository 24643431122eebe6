//! Turns a page into Markdown.

use std::time::{Duration, Instant};

use htmd::{
    HtmlToMarkdown,
    options::{BulletListMarker, Options},
};
use html5ever::{ParseOpts, parse_document, tendril::TendrilSink};
use markup5ever_rcdom::{Handle, RcDom};
use reqwest::Url;

use crate::{tidy::tidy, tree::walk};

/// Converting recurses, and browsers stop near here too.
const MAX_DEPTH: usize = 400;
const STACK_BYTES: usize = 32 << 20;
/// Parsing takes time with the square of the depth, so it goes in pieces, against the clock.
const PIECE_BYTES: usize = 16 << 10;
const TIME_LIMIT: Duration = Duration::from_secs(10);
/// A few bytes can make hundreds of nodes, since each paragraph opens again all the styles that were left open.
const MAX_NODES: usize = 500_000;
const TOO_MANY: &str = "its HTML has too many parts to be read";

pub(crate) fn markdown(html: String, url: Url) -> Result<String, String> {
    let converting = std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || convert(&html, url));
    converting
        .map_err(|error| error.to_string())?
        .join()
        .map_err(|_| "its HTML can't be read")?
}

fn convert(mut html: &str, url: Url) -> Result<String, String> {
    let (mut parser, start) = (
        parse_document(RcDom::default(), ParseOpts::default()),
        Instant::now(),
    );
    while !html.is_empty() {
        let (piece, rest) = html.split_at(html.ceil_char_boundary(PIECE_BYTES));
        parser.process(piece.into());
        html = rest;
        check(&parser.tokenizer.sink.sink.document, start)?;
    }
    let document = parser.finish().document;
    tidy(&document, url).ok_or(TOO_MANY)?;
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        pad_table_cells: false,
        ..Options::default()
    };
    HtmlToMarkdown::builder()
        .options(options)
        .build()
        .convert(&document)
        .map_err(|error| error.to_string())
}

fn check(document: &Handle, start: Instant) -> Result<(), &'static str> {
    match walk(document)
        .enumerate()
        .find(|(count, (_, depth))| *count > MAX_NODES || *depth > MAX_DEPTH)
    {
        Some((_, (_, depth))) if depth > MAX_DEPTH => {
            Err("its HTML is nested too deeply to be read")
        }
        None if start.elapsed() < TIME_LIMIT => Ok(()),
        _ => Err(TOO_MANY),
    }
}
