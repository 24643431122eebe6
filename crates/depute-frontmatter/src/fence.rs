//! Finds the frontmatter between its fences, the lines of `---`.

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

const MAX_FRONTMATTER_BYTES: usize = 64 * 1024;
/// How far into the body another fence is looked for.
const MAX_LINES_TO_NEXT_FENCE: usize = 100;

/// The frontmatter of a document, not yet parsed.
pub(crate) struct Frontmatter<'a> {
    document: &'a str,
    pub(crate) opening: Line<'a>,
    /// The lines between the fences, as far as they are within the size limit.
    pub(crate) lines: Vec<Line<'a>>,
    pub(crate) closing: Option<Line<'a>>,
}

/// Returns what follows the frontmatter, byte for byte, without reading the fields. A text without
/// frontmatter is all body.
pub fn body(text: &str) -> Result<&str, Diagnostic> {
    match find(text) {
        Some(frontmatter) => frontmatter
            .body()
            .ok_or_else(|| frontmatter.unclosed_error()),
        None => Ok(text),
    }
}

/// Finds the frontmatter, if the first line that isn't blank is a fence.
pub(crate) fn find(document: &str) -> Option<Frontmatter<'_>> {
    let mut lines = lines::of(document).skip_while(Line::is_blank);
    let opening = lines.next().filter(is_fence)?;
    let mut frontmatter = Frontmatter {
        document,
        opening,
        lines: Vec::new(),
        closing: None,
    };
    for line in lines {
        // A fence that is indented further is text in a block scalar.
        if is_fence(&line) && line.depth() <= opening.depth() {
            frontmatter.closing = Some(line);
            break;
        }
        if line.end - opening.end <= MAX_FRONTMATTER_BYTES {
            frontmatter.lines.push(line);
        }
    }
    Some(frontmatter)
}

fn is_fence(line: &Line<'_>) -> bool {
    let dashes = take_while_m_n(3, usize::MAX, |c| c == '-');
    let comment = (char('#'), rest);
    let fence: IResult<_, _> = all_consuming((dashes, space0, opt(comment))).parse(line.content());
    fence.is_ok()
}

impl<'a> Frontmatter<'a> {
    /// The text between the fences.
    pub(crate) fn source(&self) -> Result<&'a str, Diagnostic> {
        let closing = self.closing.ok_or_else(|| self.unclosed_error())?;
        let source = &self.document[self.opening.end..closing.start];
        if source.len() > MAX_FRONTMATTER_BYTES {
            return Err(Diagnostic::error("the frontmatter is larger than 64 KiB")
                .at(Span::whole(&self.opening))
                .with_help("move long text into the body"));
        }
        Ok(source)
    }

    /// The text after the closing fence, if there is such a fence.
    pub(crate) fn body(&self) -> Option<&'a str> {
        self.closing.map(|closing| &self.document[closing.end..])
    }

    /// The unindented lines of the body's paragraph that ends at another fence. If a line of dashes has
    /// closed the frontmatter too early, these are its last fields.
    pub(crate) fn paragraph_before_next_fence(&self) -> Vec<Line<'a>> {
        let Some(closing) = self.closing else {
            return Vec::new();
        };
        let mut paragraph = Vec::new();
        for line in lines::of(self.document)
            .skip(closing.number)
            .take(MAX_LINES_TO_NEXT_FENCE)
        {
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

    fn unclosed_error(&self) -> Diagnostic {
        Diagnostic::error("the frontmatter is never closed")
            .at(Span::whole(&self.opening))
            .with_help("add a line of `---` after the last field")
    }
}
