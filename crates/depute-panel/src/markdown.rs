//! A model's Markdown as markup that runs and fetches nothing.

use maud::{Markup, PreEscaped, html};
use pulldown_cmark::{Alignment, Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use crate::markup::shown;

fn is_of_the_web(address: &str) -> bool {
    ["https://", "http://"].iter().any(|it| {
        address
            .get(..it.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(it))
    })
}

/// Its HTML is text, an image is a link, and only a link to the web leads anywhere.
pub(crate) fn render(text: &str) -> Markup {
    let (text, mut links) = (shown(text), Vec::new());
    let safe = |event| match event {
        Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
        Event::Start(Tag::HtmlBlock) => {
            Event::Start(Tag::CodeBlock(pulldown_cmark::CodeBlockKind::Indented))
        }
        Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::CodeBlock),
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
            let link = html! { a href=(&*dest_url) title=(&*dest_url) target="_blank" rel="noreferrer" {} }
                .into_string();
            let start = if is_of_the_web(&dest_url) {
                link.trim_end_matches("</a>")
            } else {
                ""
            };
            links.push(dest_url);
            Event::InlineHtml(start.to_owned().into())
        }
        Event::End(TagEnd::Link | TagEnd::Image) => match links.pop() {
            Some(address) if is_of_the_web(&address) => Event::InlineHtml("</a>".into()),
            address => Event::Text(format!(" ({})", address.as_deref().unwrap_or_default()).into()),
        },
        // The policy forbids the inline style that would align a column.
        Event::Start(Tag::Table(columns)) => {
            Event::Start(Tag::Table(vec![Alignment::None; columns.len()]))
        }
        // Its headings lie beneath the page's own.
        Event::Start(Tag::Heading {
            level,
            id,
            classes,
            attrs,
        }) => Event::Start(Tag::Heading {
            level: level.max(HeadingLevel::H3),
            id,
            classes,
            attrs,
        }),
        Event::End(TagEnd::Heading(level)) => {
            Event::End(TagEnd::Heading(level.max(HeadingLevel::H3)))
        }
        Event::SoftBreak => Event::HardBreak,
        // A character reference may stand for one that hides.
        Event::Text(text) => Event::Text(shown(&*text).into()),
        other => other,
    };
    let mut markup = String::new();
    let events = Parser::new_ext(
        &text,
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH,
    );
    pulldown_cmark::html::push_html(&mut markup, events.map(safe));
    html! { .markdown { (PreEscaped(markup)) } }
}
