use std::process::Command;

use depute_definition::{Part, Syntax, Values};
use proptest::prelude::*;

fn fill(syntax: Syntax, body: &str, arguments: &str) -> Vec<Part> {
    let values = Values {
        arguments: Some(arguments),
        names: &["issue".into()],
        variables: vec![("CLAUDE_SKILL_DIR", "/my skill")],
    };
    syntax.fill(body, &values)
}

#[test]
fn placeholders_are_filled_once_and_other_dollars_stay() {
    for (syntax, body, expected) in [
        (
            Syntax::Claude,
            "$0|$1|$ARGUMENTS[2]|$issue",
            "#12|a b|$0|#12",
        ),
        (Syntax::Claude, "$ARGUMENTS.", "#12 'a b' $0."),
        (
            Syntax::Claude,
            r"$3 $100 $HOME ${OTHER} \$0 $issues",
            "$3 $100 $HOME ${OTHER} $0 $issues",
        ),
        (
            Syntax::Claude,
            "${CLAUDE_SKILL_DIR}/x, and Wow!`that`",
            "/my skill/x, and Wow!`that`",
        ),
        (Syntax::OpenCode, "$1|$2|$4", "#12|a b|"),
        (Syntax::OpenCode, "$1|$2", "#12|a b $0"),
        (Syntax::Gemini, "{{args}} $0 !`x`", "#12 'a b' $0 $0 !`x`"),
    ] {
        assert_eq!(
            fill(syntax, body, "#12 'a b' $0"),
            [Part::Text(expected.into())]
        );
    }
}

#[test]
fn each_form_of_embedded_command_is_found() {
    for (syntax, body) in [
        (Syntax::Claude, "a !`echo {$0}` b"),
        (Syntax::Claude, "a ```!\necho {$0}\n``` b"),
        (Syntax::Gemini, "a !{echo {{{args}}}} b"),
    ] {
        let expected = [
            Part::Text("a ".into()),
            Part::Command("echo {x}".into()),
            Part::Text(" b".into()),
        ];
        assert_eq!(fill(syntax, body, "x"), expected);
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn an_argument_stays_text_in_a_command(word in r#"[a$()`;\\!*#&|<]['"a$()`;\\!*#&|<]{0,8}"#) {
        let body = r#"```!
# Show the user's $0
printf '%s\n' $0 "$0" '$0' "$(printf %s $0)" "$ARGUMENTS"
cat <<END
$ARGUMENTS
END
cat <<'END' # it's quoted
$0
END
cat <<< $0
```"#;
        let [_, Part::Command(script), _] = &fill(Syntax::Claude, body, &word)[..] else {
            return Err(TestCaseError::fail("it is not one command"));
        };
        let output = Command::new("bash").args(["-c", script]).env_clear().output()?;
        prop_assert_eq!(String::from_utf8(output.stdout)?, format!("{word}\n").repeat(8));
    }
}
