use depute_definition::{Origin, Reading};
use proptest::{
    prelude::*,
    sample::{Index, select},
    test_runner::RngSeed,
};

use crate::{agent, read, tools};

const SAVED_FORMS: &[fn(String) -> String] = &[
    |text| {
        text.replace(
            "description: \"Use when: it breaks\"",
            "description: Use when: it breaks",
        )
    },
    |text| text.replace("when: it", "when:\n  it"),
    |text| text.replace("it breaks\n", "it\nbreaks\n"),
    |text| text.replace("thinking_level: off", "thinking_level: false"),
    |text| {
        text.replace("thinking_level", "thinkingLevel")
            .replace("name:", "NAME:")
    },
    |text| text.replace("tools:\n  - read_file\n  - grep", "tools: Read, Grep"),
    |text| text.replace("  - read_file\n  - grep", "\t- read_file\n\t- grep"),
    |text| text.replace("\n---\n", "\n-----  \n"),
    |text| text.replacen("---\n", "\n\n--- \n", 1),
    |text| text.lines().flat_map(|line| ["    ", line, "\n"]).collect(),
    |text| text.trim_end().to_owned(),
    |text| text.replace('\n', "\r\n"),
];

const ENCODINGS: &[fn(&str) -> Vec<u8>] = &[
    |text| text.into(),
    |text| format!("\u{feff}{text}").into(),
    |text| {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect()
    },
    |text| {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_be_bytes)
            .collect()
    },
];

const RESTRICTIONS: &[&str] = &[
    "tools: [Read, Grep]",
    "tools:\n  - read_file\n  - glob",
    "allowed-tools: Read, Bash(git diff:*)",
    "tools:\n  bash: false\n  write: false",
    "disallowedTools: Bash, Write, Edit",
    "disallowedTools:\n  - run_shell_command\n  - write_file",
    "readonly: true",
    "permissionMode: plan",
    "permission:\n  edit: deny\n  bash: ask",
    "permissions:\n  deny: [Bash]",
    "write_paths: [docs]",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_saved_form_gives_the_clean_files_agent(chosen in any::<[bool; 12]>(), encode in select(ENCODINGS)) {
        let clean = "---\nname: café\ndescription: \"Use when: it breaks\"\ntools:\n  - read_file\n  - grep\n\
            thinking_level: off\n---\n\nFirst.\n\n  - Second.\n";
        let forms = SAVED_FORMS.iter().zip(chosen).filter(|(_, chosen)| *chosen);
        let bytes = encode(&forms.fold(clean.to_owned(), |text, (form, _)| form(text)));
        let saved = Reading::of(&depute_frontmatter::decode(&bytes).unwrap(), Origin::native());
        prop_assert_eq!(saved.definition, Some(Reading::of(clean, Origin::native()).definition.unwrap()));
    }

    #[test]
    fn one_letter_edit_in_a_restriction_never_gives_more(
        before in select(vec!["color: red", "description: Plain", "description: A: <example>\nuser: hi"]),
        restriction in select(RESTRICTIONS),
        (place, edit, letter) in (any::<Index>(), 0..4, prop::char::range('a', 'z')),
    ) {
        let mut chars: Vec<_> = restriction.chars().collect();
        let letters: Vec<_> = (0..chars.len()).filter(|&at| chars[at].is_alphabetic()).collect();
        let at = *place.get(&letters);
        match edit {
            0 => chars.insert(at, letter),
            1 => chars[at] = letter,
            2 if letters.contains(&(at + 1)) => chars.swap(at, at + 1),
            _ => drop(chars.remove(at)),
        }
        let meant = agent(&format!("{before}\n{restriction}"));
        if let Some(edited) = read(&format!("{before}\n{}", String::from_iter(chars))).definition {
            let (had, has) = (tools(&meant), tools(&edited));
            for tool in has.split_whitespace() {
                prop_assert!(had.split(' ').any(|it| it == tool || it == tool.trim_end_matches('?')), "{had} became {has}");
            }
            prop_assert_eq!(edited.restrictions().write_paths().is_some(), meant.restrictions().write_paths().is_some());
        }
    }
}
