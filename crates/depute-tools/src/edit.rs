use std::sync::Arc;

use depute_text::count;
use depute_types::{Effect, Subject, ToolContext, ToolError, tool_arguments};
use memchr::memmem;
use serde_json::Value;

use crate::{
    adapter::{BuiltIn, Outcome},
    change::{self, Edited, Needs},
    nearest,
    page::{COPIED_NUMBERS, is_numbered},
    read::MAX_FILE_BYTES,
    text_file::TextFile,
    workspace::Workspace,
};

const MAX_LINES_TOLD: usize = 20;

tool_arguments! {
    pub(crate) struct EditFile {
        path: String,
        old_string: String,
        new_string: String,
        replace_all: Option<bool>,
    }
}

impl BuiltIn for EditFile {
    const NAME: &str = "edit_file";
    const EFFECT: Effect = Effect::Write;
    const DESCRIPTION: &str =
        "Replace text in a file. It must occur exactly once, unless replace_all is set.";

    async fn run(self, workspace: Arc<Workspace>, context: ToolContext) -> Outcome {
        let (path, edit) = (self.path.clone(), self.into_edit(&workspace, &context));
        change::change(workspace, path, context, Needs::OnlyAMatch, edit).await
    }

    fn diff(
        self,
        workspace: &Workspace,
        context: &ToolContext,
    ) -> Result<Option<String>, ToolError> {
        change::diff(
            workspace,
            &self.path.clone(),
            context,
            Needs::OnlyAMatch,
            self.into_edit(workspace, context),
        )
    }

    fn subjects(arguments: &Value) -> Vec<Subject> {
        change::subjects(arguments)
    }

    fn refusal(
        workspace: &Workspace,
        arguments: &Value,
        context: &ToolContext,
    ) -> Option<ToolError> {
        change::refusal(workspace, arguments, context)
    }

    fn needs_approval(
        workspace: &Workspace,
        arguments: &Value,
        context: &ToolContext,
    ) -> Option<String> {
        change::needs_approval(workspace, arguments, context)
    }
}

impl EditFile {
    fn into_edit(
        self,
        workspace: &Workspace,
        context: &ToolContext,
    ) -> impl FnOnce(Option<&[u8]>) -> Edited + use<> {
        let (path, reads, screen) = (
            workspace.sandbox.base().join(&self.path),
            context.reads,
            context.screen.clone(),
        );
        move |file| {
            let may_quote = reads && screen.is_none_or(|screen| screen.withholds(&path).is_none());
            let file = file.ok_or_else(|| "it doesn't exist; create it with write_file".to_owned());
            file.and_then(|file| self.apply(file, may_quote))
                .map_err(|why| ToolError::new(format!("`{}` was not changed: {why}", self.path)))
        }
    }

    /// The new bytes, and the result to give.
    fn apply(&self, bytes: &[u8], may_quote: bool) -> Result<(Vec<u8>, String), String> {
        let file = TextFile::decode(bytes);
        if file.text.contains('\0') {
            return Err("it is a binary file, not text".into());
        }
        if file.is_utf16() && file.is_lossy {
            return Err("it is damaged UTF-16, and an edit would lose the damaged part".into());
        }
        let source = Source::new(if file.is_utf16() {
            file.text.as_bytes()
        } else {
            bytes
        });
        let [old, new] =
            [&self.old_string, &self.new_string].map(|text| text.replace("\r\n", "\n"));
        if old.is_empty() {
            return Err("old_string is empty; give the text to replace".into());
        }
        if old == new {
            return Err(
                "old_string and new_string are the same, line ends aside, which an edit keeps"
                    .into(),
            );
        }
        if file.is_lossy && old.contains('\u{fffd}') {
            return Err(
                "it is not UTF-8, and no \u{fffd} can be matched. Match the text on one side of it"
                    .into(),
            );
        }
        let starts = self.places(&source, &old).map_err(|why| {
            why.unwrap_or_else(|| match may_quote {
                true => format!(
                    "old_string isn't in it. {}",
                    nearest::describe(&file.text, &old)
                ),
                false => "old_string isn't in it".into(),
            })
        })?;
        if starts.len().saturating_mul(new.len()) as u64 > MAX_FILE_BYTES {
            return Err("the new text would pass the limit of 64 MiB".into());
        }
        if is_numbered(&new)
            && !is_numbered(&old)
            && !is_numbered(&file.text)
            && new.starts_with(&format!("{}\t", source.line_of(starts[0]) + 1))
        {
            return Err(COPIED_NUMBERS.into());
        }
        // A longer match is no accident.
        if file.is_lossy
            && old.len() <= 2
            && old.as_bytes().first() != new.as_bytes().first()
            && starts.iter().any(|&at| source.may_be_inside_a_letter(at))
        {
            return Err(
                "it is not UTF-8, and a match may be the second byte of a letter. Match more of the text after it".into()
            );
        }
        let edited = source.replaced(&starts, old.as_bytes(), new.as_bytes());
        let mut report = format!(
            "Edited {} in {}, at {}.",
            self.path,
            count(starts.len(), "place"),
            source.lines_of(&starts)
        );
        if file.is_lossy && !new.is_ascii() {
            report
                .push_str(" The file is not UTF-8, but your text went in as UTF-8; tell the user.");
        }
        Ok((
            if file.is_utf16() {
                file.encode(&String::from_utf8_lossy(&edited))
            } else {
                edited
            },
            report,
        ))
    }

    /// The error is `None` if there is no match.
    fn places(&self, source: &Source<'_>, old: &str) -> Result<Vec<usize>, Option<String>> {
        let mut starts = Vec::from_iter(memmem::find_iter(&source.plain, old));
        let first = *starts.first().ok_or(None)?;
        if self.replace_all == Some(true) {
            return Ok(starts);
        }
        // A second match may overlap the first.
        if starts.len() == 1 {
            starts.extend(
                memmem::find(&source.plain[first + 1..], old.as_bytes()).map(|at| first + 1 + at),
            );
        }
        match starts.len() {
            1 => Ok(starts),
            times => Err(Some(format!(
                "old_string occurs more than once: {times} times, at {}. Include more of the text around it, or set \
                 replace_all",
                source.lines_of(&starts)
            ))),
        }
    }
}

/// Models write `\n` whatever the file has, so a match ignores line ends and the result follows the file's.
struct Source<'a> {
    bytes: &'a [u8],
    /// Without the `\r` of any `\r\n`.
    plain: Vec<u8>,
    /// Where `plain` has each `\n`, and how many `\r` are gone up to there.
    line_ends: Vec<(usize, usize)>,
}

impl<'a> Source<'a> {
    fn new(bytes: &'a [u8]) -> Self {
        let (mut plain, mut line_ends, mut returns) =
            (Vec::with_capacity(bytes.len()), Vec::new(), 0);
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            let content = line
                .strip_suffix(b"\r\n")
                .inspect(|_| returns += 1)
                .or(line.strip_suffix(b"\n"));
            plain.extend(content.unwrap_or(line));
            line_ends.extend(content.map(|_| (plain.len(), returns)));
            plain.extend(content.map(|_| b'\n'));
        }
        Self {
            bytes,
            plain,
            line_ends,
        }
    }

    /// In Shift-JIS and its like, a byte from `@` up can end a letter that a byte which isn't UTF-8 began.
    fn may_be_inside_a_letter(&self, at: usize) -> bool {
        let before = self.plain[at.saturating_sub(4)..at].utf8_chunks().last();
        self.plain[at] >= b'@' && before.is_some_and(|chunk| !chunk.invalid().is_empty())
    }

    /// From 0.
    fn line_of(&self, at: usize) -> usize {
        self.line_ends.partition_point(|&(end, _)| end < at)
    }

    fn returns_before(&self, line: usize) -> usize {
        line.checked_sub(1)
            .map_or(0, |before| self.line_ends[before].1)
    }

    fn lines_of(&self, starts: &[usize]) -> String {
        let mut lines = Vec::from_iter(starts.iter().map(|&at| self.line_of(at) + 1));
        lines.dedup();
        let told =
            Vec::from_iter(lines.iter().take(MAX_LINES_TOLD).map(usize::to_string)).join(", ");
        let (plural, more) = (
            if lines.len() > 1 { "s" } else { "" },
            if lines.len() > MAX_LINES_TOLD {
                ", …"
            } else {
                ""
            },
        );
        format!("line{plural} {told}{more}")
    }

    fn replaced(&self, starts: &[usize], old: &[u8], new: &[u8]) -> Vec<u8> {
        // Only what differs is replaced, so that lines given as context keep their own ends.
        let same_start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
        let (old, new) = (&old[same_start..], &new[same_start..]);
        let same_end = old
            .iter()
            .rev()
            .zip(new.iter().rev())
            .take_while(|(a, b)| a == b)
            .count();
        let lines = Vec::from_iter(new[..new.len() - same_end].split(|&byte| byte == b'\n'));
        let (by_lf, by_crlf) = (lines.join(&b"\n"[..]), lines.join(&b"\r\n"[..]));
        let in_file = |at: usize| at + self.returns_before(self.line_of(at));

        let (mut edited, mut copied) = (Vec::with_capacity(self.bytes.len()), 0);
        for from in starts.iter().map(|start| start + same_start) {
            let nearest_end = (self.line_of(from) + 1).min(self.line_ends.len());
            let has_return = self.returns_before(nearest_end)
                > self.returns_before(nearest_end.saturating_sub(1));
            edited.extend(&self.bytes[copied..in_file(from)]);
            edited.extend(if has_return { &by_crlf } else { &by_lf });
            copied = in_file(from + old.len() - same_end);
        }
        edited.extend(&self.bytes[copied..]);
        edited
    }
}
