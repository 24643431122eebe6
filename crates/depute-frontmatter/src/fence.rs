//! Finds the `---` fences.

use nom::{
    IResult, Parser,
    bytes::complete::take_while_m_n,
    character::complete::{char, space0},
    combinator::{all_consuming, opt, rest},
};

use crate::{
    Diagnostic, Span,
    lines::{self, Line},
};

pub(crate) const MAX_FRONTMATTER_BYTES: usize = 64 * 1024;
/// How far into the body the rest of a frontmatter is looked for.
const MAX_LINES_CUT_OFF: usize = 100;

pub(crate) struct Fenced<'a> {
    pub(crate) opening: Line<'a>,
    /// Its lines, up to the first that passes the limit.
    pub(crate) frontmatter: Vec<Line<'a>>,
    pub(crate) closing: Option<Line<'a>>,
}

fn is_fence(line: &Line<'_>) -> bool {
    let dashes = take_while_m_n(3, usize::MAX, |c| c == '-');
    let fence: IResult<_, _> =
        all_consuming((dashes, space0, opt((char('#'), rest)))).parse(line.content());
    fence.is_ok()
}

pub(crate) fn split(text: &str) -> Option<Fenced<'_>> {
    let mut lines = lines::of(text).skip_while(Line::is_blank);
    let opening = lines.next().filter(is_fence)?;
    let mut fenced = Fenced {
        opening,
        frontmatter: Vec::new(),
        closing: None,
    };
    for line in lines {
        // A deeper fence is text, in a block scalar.
        if is_fence(&line) && line.depth() <= opening.depth() {
            fenced.closing = Some(line);
            break;
        }
        if line.start - opening.end <= MAX_FRONTMATTER_BYTES {
            fenced.frontmatter.push(line);
        }
    }
    Some(fenced)
}

impl<'a> Fenced<'a> {
    /// The paragraph of the body that runs into a second fence, as the last fields would if a line of
    /// dashes had closed the frontmatter early.
    pub(crate) fn cut_off(&self, text: &'a str) -> Vec<Line<'a>> {
        let Some(closing) = self.closing else {
            return Vec::new();
        };
        let mut paragraph = Vec::new();
        for line in lines::of(text).skip(closing.number).take(MAX_LINES_CUT_OFF) {
            if line.is_blank() {
                paragraph.clear();
            } else if line.depth() <= self.opening.depth() {
                if is_fence(&line) {
                    return paragraph;
                }
                paragraph.push(line);
            }
        }
        Vec::new()
    }

    pub(crate) fn unclosed(&self) -> Diagnostic {
        Diagnostic::error("the frontmatter is never closed")
            .at(Span::whole(&self.opening))
            .with_help("add a line of `---` after the last field")
    }
}

/// What follows the frontmatter, byte for byte, without reading the fields. A text without frontmatter
/// is all body.
pub fn body(text: &str) -> Result<&str, Diagnostic> {
    match split(text) {
        None => Ok(text),
        Some(Fenced {
            closing: Some(closing),
            ..
        }) => Ok(&text[closing.end..]),
        Some(unclosed) => Err(unclosed.unclosed()),
    }
}
