//! A reply that is still coming. Each block is rendered for good once no later text can change it.

use crate::markdown;

#[derive(Default)]
pub(super) struct Reply {
    /// The whole lines of the open block.
    block: String,
    /// The line that has yet to end.
    line: String,
    /// The line that opened the code that the block is in.
    fence: Option<String>,
    /// Whether any of the reply has been given.
    has_begun: bool,
    /// Whether the block goes on from code that has been given.
    is_joined: bool,
}

fn marks(line: &str) -> Option<&str> {
    let line = line.trim();
    let mark = line.chars().next().filter(|it| "`~".contains(*it))?;
    let (marks, rest) = line.split_at(line.len() - line.trim_start_matches(mark).len());
    (marks.len() >= 3 && !rest.contains('`')).then_some(marks)
}

impl Reply {
    /// Takes more text, and gives the lines that are final now.
    pub(super) fn push(&mut self, text: &str) -> String {
        let mut finished = String::new();
        for piece in text.split_inclusive('\n') {
            let after_blank = self
                .block
                .lines()
                .next_back()
                .is_some_and(|line| line.trim().is_empty());
            if self.line.is_empty()
                && self.fence.is_none()
                && after_blank
                && !piece.starts_with(char::is_whitespace)
            {
                finished += &self.give();
            }
            self.line.push_str(piece);
            if piece.ends_with('\n') {
                finished += &self.end_line();
            }
        }
        finished
    }

    fn end_line(&mut self) -> String {
        let line = std::mem::take(&mut self.line);
        self.block.push_str(&line);
        let Some(opening) = self.fence.clone() else {
            self.fence = marks(&line).map(|_| line.clone());
            return String::new();
        };
        let closes = marks(&line)
            .zip(marks(&opening))
            .is_some_and(|(end, start)| end.starts_with(start) && end == line.trim());
        self.fence.take_if(|_| closes);
        // Code may be long, so it goes line by line, unless it is inside a list.
        if opening.starts_with(char::is_whitespace) || line.trim().is_empty() {
            return String::new();
        }
        let finished = self.give();
        (self.block, self.is_joined) = if closes {
            (String::new(), false)
        } else {
            (opening, true)
        };
        finished
    }

    fn give(&mut self) -> String {
        let lines = self.tail_of(&self.block);
        self.block.clear();
        self.has_begun |= !lines.is_empty();
        lines
    }

    fn tail_of(&self, markdown: &str) -> String {
        match markdown::render(markdown) {
            text if text.is_empty() => text,
            text => format!(
                "{}{text}\n",
                if self.has_begun && !self.is_joined {
                    "\n"
                } else {
                    ""
                }
            ),
        }
    }

    /// The rest, as it would be if no more came.
    pub(super) fn tail(&self) -> String {
        self.tail_of(&[&*self.block, &self.line].concat())
    }

    pub(super) fn has_begun(&self) -> bool {
        self.has_begun
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn in_pieces_of_any_size_it_comes_out_as_it_would_whole() {
        let markdown = "# 題\n\nOne **two\nthree**\n\n1. A\n\n   More\n   ```\n   x\n\n   y\n   ```\n2. B\n\nCode:\n````rust\nlet **a**;\n\n```\n  b\n````\n\
            After\n\n| A | Long |\n|---|---|\n| Cell | b |\n\nEnd";
        let (whole, letters) = (
            markdown::render(markdown) + "\n",
            Vec::from_iter(markdown.chars()),
        );
        for size in [1, 2, 7, 1000] {
            let mut reply = Reply::default();
            let given = String::from_iter(
                letters
                    .chunks(size)
                    .map(|piece| reply.push(&String::from_iter(piece))),
            );
            assert_eq!(console::strip_ansi_codes(&reply.tail()), "\nEnd\n");
            assert_eq!(given + &reply.tail(), whole);
        }
    }
}
