//! Decodes what is typed while an agent works. The line editor can't share the screen, so this takes only text,
//! erasing and Enter.

const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";
pub(super) const ESCAPE: u8 = 0x1b;
const CTRL_C: u8 = 0x03;
const BACKSPACE: u8 = 0x08;
const CTRL_U: u8 = 0x15;
const CTRL_W: u8 = 0x17;
const DELETE: u8 = 0x7f;

#[derive(Debug, PartialEq)]
pub(super) enum Typed {
    Line(String),
    Interrupt,
}

/// The line that is being typed.
#[derive(Default)]
pub(super) struct Keys {
    text: Vec<u8>,
    /// The escape sequence that has begun.
    escape: Vec<u8>,
    is_pasting: bool,
    previous_byte: u8,
}

impl From<String> for Keys {
    fn from(text: String) -> Self {
        Self {
            text: text.into(),
            ..Self::default()
        }
    }
}

impl Keys {
    /// The line so far.
    pub(super) fn text(&self) -> String {
        String::from_utf8_lossy(&self.text).into()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.text.is_empty() && !self.is_pasting
    }

    pub(super) fn push(&mut self, byte: u8) -> Option<Typed> {
        let previous_byte = std::mem::replace(&mut self.previous_byte, byte);
        match byte {
            CTRL_C if !self.is_pasting => return Some(Typed::Interrupt),
            ESCAPE => self.escape = vec![byte],
            _ if !self.escape.is_empty() => self.continue_escape(byte),
            b'\n' if previous_byte == b'\r' && self.is_pasting => {}
            b'\r' | b'\n' => return self.enter(),
            BACKSPACE | DELETE => self.erase_character(),
            CTRL_U => self.text.clear(),
            CTRL_W => self.erase_word(),
            b'\t' | b' '.. => self.text.push(byte),
            _ => {}
        }
        None
    }

    /// Ends the line, unless the line end is pasted or follows a backslash.
    fn enter(&mut self) -> Option<Typed> {
        if !self.is_pasting {
            if !self.text.ends_with(b"\\") {
                return Some(Typed::Line(std::mem::take(self).text()));
            }
            self.text.pop();
        }
        self.text.push(b'\n');
        None
    }

    fn erase_character(&mut self) {
        let is_continuation_byte = |byte: u8| byte & 0xc0 == 0x80;
        while self.text.pop().is_some_and(is_continuation_byte) {}
    }

    fn erase_word(&mut self) {
        let trimmed = self.text.trim_ascii_end();
        let last_space = trimmed.iter().rposition(u8::is_ascii_whitespace);
        self.text.truncate(last_space.map_or(0, |space| space + 1));
    }

    fn continue_escape(&mut self, byte: u8) {
        self.escape.push(byte);
        match self.escape[1..] {
            // The sequence has not ended yet.
            [b'[' | b'O'] | [b'[', .., 0x20..0x40] => return,
            // Alt-Enter.
            [b'\r' | b'\n'] => self.text.push(b'\n'),
            // Escape alone, and then a letter.
            [b' '..=0xff] => self.text.push(byte),
            _ if self.escape == PASTE_START => self.is_pasting = true,
            _ if self.escape == PASTE_END => self.is_pasting = false,
            _ => {}
        }
        self.escape.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_enter_of_its_own_ends_a_line() {
        let mut keys = Keys::default();
        let bytes =
            "gone\x15one word\x17日本\x7f\x1b[D\x1b[200~a\r\nb\r\x1b[201~c\\\rd\x1b\re\r\x03"
                .bytes();
        let typed: Vec<_> = bytes.filter_map(|byte| keys.push(byte)).collect();
        assert_eq!(
            typed,
            [Typed::Line("one 日a\nb\nc\nd\ne".into()), Typed::Interrupt]
        );
    }
}
