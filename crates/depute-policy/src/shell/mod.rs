//! Works out what a shell script would run and touch, as far as its text shows.
//!
//! `syntax` parses a script, once `heredocs` has taken its here-documents out. `walk` visits the
//! tree, and hands each command to `wrappers`, which looks through `env`, `sh -c` and the like.
//! All of them add what they find to a [`ScriptBuilder`].

mod heredocs;
mod programs;
mod reading;
mod script;
mod syntax;
mod walk;
mod words;
mod wrappers;

use self::script::ScriptBuilder;
pub(crate) use self::{
    script::{Script, SimpleCommand, Unknown},
    words::{INNER_SPACE, Word, join_words, with_plain_spaces},
};

/// Linux passes no longer argument to a program.
const MAX_SCRIPT_BYTES: usize = 128 << 10;
/// What starting the parser counts as, in bytes of work.
const PARSER_START_WORK: usize = 4096;

/// A command's words as a message shows them. They end where a here-document was taken out.
pub(crate) fn for_people(words: &[Word]) -> String {
    let text = with_plain_spaces(&join_words(words));
    match text.split_once(heredocs::PLACEHOLDER) {
        Some((start, _)) => format!("{start}<…"),
        None => text,
    }
}

/// Reads a script, and each script that is nested in it.
pub(crate) fn analyse(text: &str) -> Script {
    let mut builder = ScriptBuilder::default();
    if text.contains(['\0', heredocs::PLACEHOLDER]) {
        builder.note_unknown(Unknown::Commands);
    }
    builder.unread_scripts.push(text.to_owned());
    while let Some(text) = builder.unread_scripts.pop() {
        if text.len() > MAX_SCRIPT_BYTES || !builder.spend(text.len() + PARSER_START_WORK) {
            builder.note_unknown(Unknown::Commands);
            break;
        }
        walk::read_script(&text, &mut builder);
    }
    builder.finish()
}
