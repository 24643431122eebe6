//! Turns a page into Markdown.

use std::time::{Duration, Instant};

use htmd::{
    HtmlToMarkdown,
    options::{BulletListMarker, Options},
};
use html5ever::{ParseOpts, parse_document, tendril::TendrilSink};
use markup5ever_rcdom::{Handle, RcDom};
use reqwest::Url;

use crate::{error::FetchError, tidy::tidy, tree::walk};

/// The conversion is recursive, so depth is limited. Browsers stop near here too.
const MAX_DEPTH: usize = 400;
const STACK_BYTES: usize = 32 << 20;
/// Parsing takes time with the square of the depth, so the limits are checked between pieces.
const PIECE_BYTES: usize = 16 << 10;
const TIME_LIMIT: Duration = Duration::from_secs(10);
/// A few bytes can make hundreds of nodes, since each paragraph reopens all the styles that were left open.
const MAX_NODES: usize = 500_000;

/// Converts a page on a thread of its own, which has the stack that deep pages need.
pub(crate) fn to_markdown(html: String, url: Url) -> Result<String, FetchError> {
    let thread = std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || convert(&html, url))
        .map_err(FetchError::other)?;
    thread.join().map_err(|_| FetchError::UnreadableHtml)?
}

fn convert(mut html: &str, url: Url) -> Result<String, FetchError> {
    let mut parser = parse_document(RcDom::default(), ParseOpts::default());
    let start = Instant::now();
    let mut next_check = start;
    while !html.is_empty() {
        let (piece, rest) = html.split_at(html.ceil_char_boundary(PIECE_BYTES));
        parser.process(piece.into());
        html = rest;
        // A check walks the whole tree, so the parser gets twice the time of the last one before the next.
        let check_start = Instant::now();
        if check_start >= next_check {
            check_limits(&parser.tokenizer.sink.sink.document, start)?;
            next_check = Instant::now() + check_start.elapsed() * 2;
        }
    }
    let document = parser.finish().document;
    check_limits(&document, start)?;
    tidy(&document, url)?;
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
        .map_err(FetchError::other)
}

fn check_limits(document: &Handle, start: Instant) -> Result<(), FetchError> {
    for (count, (_, depth)) in walk(document).enumerate() {
        if depth > MAX_DEPTH {
            return Err(FetchError::HtmlTooDeep);
        }
        if count > MAX_NODES {
            return Err(FetchError::HtmlTooComplex);
        }
    }
    if start.elapsed() >= TIME_LIMIT {
        return Err(FetchError::HtmlTooComplex);
    }
    Ok(())
}
