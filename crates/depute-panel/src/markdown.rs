//! Renders a model's Markdown as HTML that runs nothing and fetches nothing.

use maud::{Markup, PreEscaped, html};
use pulldown_cmark::{
    Alignment, CodeBlockKind, CowStr, Event, HeadingLevel, Options, Parser, Tag, TagEnd,
};

use crate::markup::shown;

/// The highest heading that an answer can have, so that its headings lie beneath the page's own.
const TOP_HEADING: HeadingLevel = HeadingLevel::H3;

/// Renders Markdown. Its HTML becomes text, an image becomes a link, and only a link to the web leads anywhere.
pub(crate) fn render(markdown: &str) -> Markup {
    let markdown = shown(markdown);
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
    let mut sanitizer = Sanitizer::default();
    let events = Parser::new_ext(&markdown, options).map(|event| sanitizer.sanitize(event));
    let mut rendered = String::new();
    pulldown_cmark::html::push_html(&mut rendered, events);
    html! { .markdown { (PreEscaped(rendered)) } }
}

#[derive(Default)]
struct Sanitizer<'a> {
    /// The target of each open link or image.
    open_links: Vec<CowStr<'a>>,
}

impl<'a> Sanitizer<'a> {
    fn sanitize(&mut self, event: Event<'a>) -> Event<'a> {
        match event {
            Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
            Event::Start(Tag::HtmlBlock) => Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)),
            Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::CodeBlock),
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                self.start_link(dest_url)
            }
            Event::End(TagEnd::Link | TagEnd::Image) => self.end_link(),
            // The content security policy forbids the inline style that would align a column.
            Event::Start(Tag::Table(columns)) => {
                Event::Start(Tag::Table(vec![Alignment::None; columns.len()]))
            }
            Event::Start(Tag::Heading {
                level,
                id,
                classes,
                attrs,
            }) => Event::Start(Tag::Heading {
                level: level.max(TOP_HEADING),
                id,
                classes,
                attrs,
            }),
            Event::End(TagEnd::Heading(level)) => {
                Event::End(TagEnd::Heading(level.max(TOP_HEADING)))
            }
            Event::SoftBreak => Event::HardBreak,
            // The parser has decoded character references, which may stand for invisible characters.
            Event::Text(text) => Event::Text(shown(&*text).into()),
            other => other,
        }
    }

    fn start_link(&mut self, target: CowStr<'a>) -> Event<'a> {
        let start_tag = if is_web_address(&target) {
            anchor_start_tag(&target)
        } else {
            String::new()
        };
        self.open_links.push(target);
        Event::InlineHtml(start_tag.into())
    }

    /// Closes a link to the web. Any other link has its target shown as text.
    fn end_link(&mut self) -> Event<'a> {
        let target = self.open_links.pop();
        let target = target.as_deref().unwrap_or_default();
        if is_web_address(target) {
            Event::InlineHtml("</a>".into())
        } else {
            Event::Text(format!(" ({target})").into())
        }
    }
}

fn anchor_start_tag(target: &str) -> String {
    // maud escapes the attributes, but only writes whole elements.
    let element = html! { a href=(target) title=(target) target="_blank" rel="noreferrer" {} };
    element.into_string().trim_end_matches("</a>").to_owned()
}

fn is_web_address(address: &str) -> bool {
    address.split_once("://").is_some_and(|(scheme, _)| {
        scheme.eq_ignore_ascii_case("https") || scheme.eq_ignore_ascii_case("http")
    })
}
