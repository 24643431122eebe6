//! The body of a unified diff, as `patch` and `git apply` read it.

use std::fmt::{Result, Write};

use gix_imara_diff::{InternedInput, Interner, Token, UnifiedDiffPrinter};

pub(super) fn between(old: &str, new: &str) -> String {
    let lines = InternedInput::new(old, new);
    let mut diff = super::compare(&lines);
    diff.postprocess_lines(&lines);
    diff.unified_diff(&Exact(&lines.interner), Default::default(), &lines)
        .to_string()
}

/// The library's own printer hides a missing last newline, and numbers an empty side wrongly.
struct Exact<'a>(&'a Interner<&'a str>);

impl Exact<'_> {
    fn line(&self, mut out: impl Write, sign: char, token: Token) -> Result {
        let line = self.0[token];
        let end = if line.ends_with('\n') {
            ""
        } else {
            "\n\\ No newline at end of file\n"
        };
        write!(out, "{sign}{line}{end}")
    }
}

impl UnifiedDiffPrinter for Exact<'_> {
    fn display_header(
        &self,
        mut out: impl Write,
        old: u32,
        new: u32,
        old_len: u32,
        new_len: u32,
    ) -> Result {
        let range = |start: u32, length: u32| match length {
            0 => format!("{start},0"),
            1 => format!("{}", start + 1),
            _ => format!("{},{length}", start + 1),
        };
        writeln!(
            out,
            "@@ -{} +{} @@",
            range(old, old_len),
            range(new, new_len)
        )
    }

    fn display_context_token(&self, out: impl Write, token: Token) -> Result {
        self.line(out, ' ', token)
    }

    fn display_hunk(&self, mut out: impl Write, old: &[Token], new: &[Token]) -> Result {
        old.iter()
            .try_for_each(|token| self.line(&mut out, '-', *token))?;
        new.iter()
            .try_for_each(|token| self.line(&mut out, '+', *token))
    }
}

#[cfg(test)]
mod tests {
    use super::between;

    #[test]
    fn hunks_are_those_that_git_prints() {
        for (old, new, hunks) in [
            ("a\n", "a\n", ""),
            ("", "a\nb\n", "@@ -0,0 +1,2 @@\n+a\n+b\n"),
            ("a\r\n", "", "@@ -1 +0,0 @@\n-a\r\n"),
            (
                "a\nb",
                "a\nb\n",
                "@@ -1,2 +1,2 @@\n a\n-b\n\\ No newline at end of file\n+b\n",
            ),
            ("a\rb\n", "a\rc\n", "@@ -1 +1 @@\n-a\rb\n+a\rc\n"),
            (
                "1\n2\n3\n4\n5\n6\n7\n8\n9\n",
                "2\n3\n4\n5\n6\n7\n8\nx\n",
                "@@ -1,4 +1,3 @@\n-1\n 2\n 3\n 4\n@@ -6,4 +5,4 @@\n 6\n 7\n 8\n-9\n+x\n",
            ),
        ] {
            assert_eq!(between(old, new), hunks, "{old:?} to {new:?}");
        }
    }
}
