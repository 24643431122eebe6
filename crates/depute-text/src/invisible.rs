//! Escapes for invisible characters, with which a text could look like another.

use std::{borrow::Cow, sync::LazyLock};

use regex_syntax::hir::{Class, ClassUnicodeRange, HirKind};

const ZERO_WIDTH_NON_JOINER: char = '\u{200c}';
const ZERO_WIDTH_JOINER: char = '\u{200d}';
const KEYCAP: char = '\u{20e3}';

static CLASSES: LazyLock<Classes> = LazyLock::new(Classes::new);

/// Replaces each character that is invisible, or that moves others, with an escape such as `\u{200b}`.
///
/// These are the control characters, the line and paragraph separators, the annotation marks, and
/// all that have Unicode's `Default_Ignorable_Code_Point` property. What ordinary text needs stays:
/// line feeds, tabs, and a single joiner or variation selector in an emoji or in a script that uses it.
pub fn revealed(text: &str) -> Cow<'_, str> {
    let mut escaped = String::new();
    let mut copied_up_to = 0;
    for (start, character) in text.char_indices() {
        if !is_invisible(character) {
            continue;
        }
        let end = start + character.len_utf8();
        if is_needed(&text[..start], character, &text[end..]) {
            continue;
        }
        escaped.push_str(&text[copied_up_to..start]);
        escaped.extend(character.escape_default());
        copied_up_to = end;
    }
    if escaped.is_empty() {
        return text.into();
    }
    escaped.push_str(&text[copied_up_to..]);
    escaped.into()
}

fn is_invisible(character: char) -> bool {
    match character {
        '\n' | '\t' | ' '..='~' => false,
        '\u{2028}' | '\u{2029}' | '\u{fff9}'..='\u{fffb}' => true,
        _ => character.is_control() || CLASSES.ignorable.contains(character),
    }
}

/// Whether an invisible character does its ordinary job between the texts `before` and `after`.
fn is_needed(before: &str, character: char, after: &str) -> bool {
    let mut preceding = before.chars().rev();
    let Some(previous) = preceding.next() else {
        return false;
    };
    let next = after.chars().next();
    if !matches!(character, ZERO_WIDTH_JOINER | ZERO_WIDTH_NON_JOINER) {
        return selects_variant(previous, character, next);
    }
    // A joiner looks past the variation selector of the character that it joins.
    let base = match preceding.next() {
        Some(base) if selects_variant(base, previous, Some(character)) => base,
        _ => previous,
    };
    joins(base, character, next)
}

/// Whether `selector` is a variation selector of a kind that `base` takes.
fn selects_variant(base: char, selector: char, next: Option<char>) -> bool {
    match selector {
        // Digits, `#` and `*` are emoji only as keycaps.
        '\u{fe0e}' | '\u{fe0f}' => {
            CLASSES.emoji.contains(base) && (!base.is_ascii() || next == Some(KEYCAP))
        }
        '\u{fe00}'..='\u{fe0d}' => CLASSES.has_variants.contains(base),
        '\u{180b}'..='\u{180d}' | '\u{180f}' => CLASSES.mongolian.contains(base),
        '\u{e0100}'..='\u{e01ef}' => CLASSES.han.contains(base),
        _ => false,
    }
}

/// Whether `joiner` makes one emoji of two, or shapes a letter beside it.
fn joins(base: char, joiner: char, next: Option<char>) -> bool {
    let next_is_in = |class: &CharClass| next.is_some_and(|next| class.contains(next));
    if CLASSES.pictograph.contains(base) {
        return joiner == ZERO_WIDTH_JOINER && next_is_in(&CLASSES.pictograph);
    }
    // Persian also puts a non-joiner between a Latin word and its suffix.
    CLASSES.uses_joiners.contains(base)
        || (base.is_ascii_alphanumeric() && next_is_in(&CLASSES.uses_joiners))
}

/// The sets of characters that are needed here, from Unicode's tables.
struct Classes {
    ignorable: CharClass,
    emoji: CharClass,
    /// The emoji that a joiner can combine, and their skin tones.
    pictograph: CharClass,
    han: CharClass,
    mongolian: CharClass,
    /// The scripts that have standardized variation sequences.
    has_variants: CharClass,
    /// The letters, marks and digits of the cursive and the Indic scripts.
    uses_joiners: CharClass,
}

impl Classes {
    fn new() -> Self {
        Self {
            ignorable: CharClass::new(r"\p{Default_Ignorable_Code_Point}"),
            emoji: CharClass::new(r"\p{Emoji}"),
            pictograph: CharClass::new(r"[\p{Extended_Pictographic}\p{Emoji_Modifier}]"),
            han: CharClass::new(r"\p{Han}"),
            mongolian: CharClass::new(r"[\p{Mongolian}&&\p{Letter}]"),
            has_variants: CharClass::new(
                r"[\p{Han}\p{Myanmar}\p{Phags_Pa}\p{Manichaean}\p{Egyptian_Hieroglyphs}]",
            ),
            uses_joiners: CharClass::new(
                r"(?x)[
                    [
                        \p{scx=Arabic} \p{Syriac} \p{Nko} \p{Mandaic} \p{Adlam} \p{Mongolian}
                        \p{Hebrew} \p{Tifinagh} \p{Devanagari} \p{Bengali} \p{Gurmukhi}
                        \p{Gujarati} \p{Oriya} \p{Tamil} \p{Telugu} \p{Kannada} \p{Malayalam}
                        \p{Sinhala} \p{Tibetan} \p{Myanmar} \p{Khmer} \p{Balinese} \p{Javanese}
                    ]
                    && [\p{Letter} \p{Mark} \p{Number}]
                    -- \p{Default_Ignorable_Code_Point}
                ]",
            ),
        }
    }
}

/// A set of characters, as sorted ranges.
struct CharClass(Vec<ClassUnicodeRange>);

impl CharClass {
    /// Reads a class in the syntax of regular expressions. The tests cover each one that is used.
    fn new(class: &str) -> Self {
        match regex_syntax::parse(class).map(|parsed| parsed.into_kind()) {
            Ok(HirKind::Class(Class::Unicode(class))) => Self(class.ranges().to_vec()),
            _ => Self(Vec::new()),
        }
    }

    fn contains(&self, character: char) -> bool {
        let index = self.0.partition_point(|range| range.end() < character);
        self.0
            .get(index)
            .is_some_and(|range| range.start() <= character)
    }
}
