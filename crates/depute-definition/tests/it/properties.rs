use depute_definition::{Origin, Reading};
use proptest::{
    prelude::*,
    sample::{Index, select},
    test_runner::RngSeed,
};

use crate::{agent, read, tools};

/// Changes to how a file is written that must not change what it means.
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

const CLEAN: &str = "---\nname: café\ndescription: \"Use when: it breaks\"\ntools:\n  - read_file\n  - grep\n\
    thinking_level: off\n---\n\nFirst.\n\n  - Second.\n";

#[derive(Debug, Clone, Copy)]
enum Typo {
    Insert,
    Replace,
    Swap,
    Delete,
}

/// Makes a typo at one of the letters of `text`.
fn with_typo(text: &str, typo: Typo, place: Index, letter: char) -> String {
    let mut chars: Vec<_> = text.chars().collect();
    let letters: Vec<_> = (0..chars.len())
        .filter(|&index| chars[index].is_alphabetic())
        .collect();
    let index = *place.get(&letters);
    match typo {
        Typo::Insert => chars.insert(index, letter),
        Typo::Replace => chars[index] = letter,
        Typo::Swap if letters.contains(&(index + 1)) => chars.swap(index, index + 1),
        Typo::Swap | Typo::Delete => {
            chars.remove(index);
        }
    }
    chars.into_iter().collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 4000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_saved_form_gives_the_clean_files_agent(
        chosen in any::<[bool; SAVED_FORMS.len()]>(),
        encode in select(ENCODINGS),
    ) {
        let mut text = CLEAN.to_owned();
        for (form, is_chosen) in SAVED_FORMS.iter().zip(chosen) {
            if is_chosen {
                text = form(text);
            }
        }
        let bytes = encode(&text);
        let saved = Reading::of(&depute_frontmatter::decode(&bytes).unwrap(), Origin::native());
        let clean = Reading::of(CLEAN, Origin::native()).definition.unwrap();
        prop_assert_eq!(saved.definition, Some(clean));
    }

    #[test]
    fn one_typo_in_a_restriction_never_gives_more(
        before in select(vec![
            "color: red",
            "description: Plain",
            "description: A: <example>\nuser: hi",
        ]),
        restriction in select(RESTRICTIONS),
        typo in select(vec![Typo::Insert, Typo::Replace, Typo::Swap, Typo::Delete]),
        place in any::<Index>(),
        letter in prop::char::range('a', 'z'),
    ) {
        let meant = agent(&format!("{before}\n{restriction}"));
        let mistyped = with_typo(restriction, typo, place, letter);
        if let Some(got) = read(&format!("{before}\n{mistyped}")).definition {
            let meant_tools = tools(&meant);
            let got_tools = tools(&got);
            for tool in got_tools.split_whitespace() {
                let was_meant = meant_tools
                    .split(' ')
                    .any(|meant| meant == tool || meant == tool.trim_end_matches('?'));
                prop_assert!(was_meant, "{meant_tools} became {got_tools}");
            }
            prop_assert_eq!(
                got.restrictions().write_paths().is_some(),
                meant.restrictions().write_paths().is_some()
            );
        }
    }
}
