//! What is typed while an agent works. The line editor can't share the screen, so this takes only text, erasing and Enter.

const PASTE: [&[u8]; 2] = [b"\x1b[200~", b"\x1b[201~"];

#[derive(Debug, PartialEq)]
pub(super) enum Typed {
    Line(String),
    Interrupt,
}

#[derive(Default)]
pub(super) struct Keys {
    text: Vec<u8>,
    /// The escape sequence that has begun.
    escape: Vec<u8>,
    is_pasting: bool,
    last: u8,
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
        let last = std::mem::replace(&mut self.last, byte);
        match byte {
            0x03 if !self.is_pasting => return Some(Typed::Interrupt),
            0x1b => self.escape = vec![byte],
            _ if !self.escape.is_empty() => self.go_on_escaping(byte),
            b'\n' if last == b'\r' && self.is_pasting => {}
            b'\r' | b'\n'
                if self.is_pasting || self.text.pop_if(|last| *last == b'\\').is_some() =>
            {
                self.text.push(b'\n')
            }
            b'\r' | b'\n' => return Some(Typed::Line(std::mem::take(self).text())),
            // Backspace takes all the bytes of a letter.
            0x08 | 0x7f => while self.text.pop().is_some_and(|byte| byte & 0xc0 == 0x80) {},
            0x15 => self.text.clear(),
            0x17 => self.text.truncate(
                self.text
                    .trim_ascii_end()
                    .iter()
                    .rposition(u8::is_ascii_whitespace)
                    .map_or(0, |at| at + 1),
            ),
            b'\t' | b' '.. => self.text.push(byte),
            _ => {}
        }
        None
    }

    fn go_on_escaping(&mut self, byte: u8) {
        self.escape.push(byte);
        match self.escape[1..] {
            [b'[' | b'O'] | [b'[', .., 0x20..0x40] => return,
            [b'\r' | b'\n'] => self.text.push(b'\n'),
            // Escape alone, and then a letter.
            [b' '..=0xff] => self.text.push(byte),
            _ => {
                self.is_pasting =
                    self.escape == PASTE[0] || (self.is_pasting && self.escape != PASTE[1])
            }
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
        let typed =
            "gone\x15one word\x17日本\x7f\x1b[D\x1b[200~a\r\nb\r\x1b[201~c\\\rd\x1b\re\r\x03"
                .bytes();
        let typed = Vec::from_iter(typed.filter_map(|byte| keys.push(byte)));
        assert_eq!(
            typed,
            [Typed::Line("one 日a\nb\nc\nd\ne".into()), Typed::Interrupt]
        );
    }
}
