//! Renders a reply's Markdown while it arrives. Each block is printed for good once no later text can change it.

use crate::markdown;

#[derive(Default)]
pub(super) struct StreamedReply {
    /// The whole lines of the open block.
    block: String,
    /// The line that has yet to end.
    line: String,
    /// The line that opened the code fence that the block is in.
    open_fence: Option<String>,
    /// Whether any of the reply has been rendered for good.
    has_begun: bool,
    /// Whether the block continues code whose earlier lines have been rendered for good.
    continues_code: bool,
}

/// The backticks or tildes of a line that opens or closes a code fence.
fn fence_marks(line: &str) -> Option<&str> {
    let line = line.trim();
    let mark = line
        .chars()
        .next()
        .filter(|mark| matches!(mark, '`' | '~'))?;
    let rest = line.trim_start_matches(mark);
    let marks = &line[..line.len() - rest.len()];
    (marks.len() >= 3 && !rest.contains('`')).then_some(marks)
}

fn closes_fence(line: &str, opening: &str) -> bool {
    match (fence_marks(line), fence_marks(opening)) {
        (Some(end), Some(start)) => end.starts_with(start) && end == line.trim(),
        _ => false,
    }
}

impl StreamedReply {
    /// Takes more text, and returns the rendered lines that are final now.
    pub(super) fn push(&mut self, text: &str) -> String {
        let mut finished = String::new();
        for piece in text.split_inclusive('\n') {
            if self.starts_new_block(piece) {
                finished += &self.finish_block();
            }
            self.line.push_str(piece);
            if piece.ends_with('\n') {
                finished += &self.end_line();
            }
        }
        finished
    }

    /// The rest of the reply, rendered as if no more came.
    pub(super) fn tail(&self) -> String {
        self.render(&format!("{}{}", self.block, self.line))
    }

    pub(super) fn has_begun(&self) -> bool {
        self.has_begun
    }

    /// Whether `piece` begins an unindented line after a blank one, outside code.
    fn starts_new_block(&self, piece: &str) -> bool {
        let last_line = self.block.lines().next_back();
        self.line.is_empty()
            && self.open_fence.is_none()
            && last_line.is_some_and(|line| line.trim().is_empty())
            && !piece.starts_with(char::is_whitespace)
    }

    fn end_line(&mut self) -> String {
        let line = std::mem::take(&mut self.line);
        self.block.push_str(&line);
        let Some(opening) = self.open_fence.clone() else {
            if fence_marks(&line).is_some() {
                self.open_fence = Some(line);
            }
            return String::new();
        };
        let is_closed = closes_fence(&line, &opening);
        if is_closed {
            self.open_fence = None;
        }
        // Code may be long, so it is rendered line by line, unless it is inside a list.
        if opening.starts_with(char::is_whitespace) || line.trim().is_empty() {
            return String::new();
        }
        let finished = self.finish_block();
        self.continues_code = !is_closed;
        if self.continues_code {
            self.block = opening;
        }
        finished
    }

    fn finish_block(&mut self) -> String {
        let lines = self.render(&self.block);
        self.block.clear();
        self.has_begun |= !lines.is_empty();
        lines
    }

    /// Renders a block, after a blank line if it follows another.
    fn render(&self, block: &str) -> String {
        let text = markdown::render(block);
        if text.is_empty() {
            text
        } else if self.has_begun && !self.continues_code {
            format!("\n{text}\n")
        } else {
            format!("{text}\n")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn in_pieces_of_any_size_it_comes_out_as_it_would_whole() {
        let markdown = "# 題\n\nOne **two\nthree**\n\n1. A\n\n   More\n   ```\n   x\n\n   y\n   ```\n2. B\n\nCode:\n````rust\nlet **a**;\n\n```\n  b\n````\n\
            After\n\n| A | Long |\n|---|---|\n| Cell | b |\n\nEnd";
        let whole = markdown::render(markdown) + "\n";
        let characters: Vec<_> = markdown.chars().collect();
        for size in [1, 2, 7, 1000] {
            let mut reply = StreamedReply::default();
            let mut printed = String::new();
            for piece in characters.chunks(size) {
                printed += &reply.push(&piece.iter().collect::<String>());
            }
            assert_eq!(console::strip_ansi_codes(&reply.tail()), "\nEnd\n");
            assert_eq!(printed + &reply.tail(), whole);
        }
    }
}
