//! Compares the analysis of random scripts with what bash does with them.
//!
//! The only commands that a script can run are `ok` and `bad`, two functions of the test's own.

use std::{
    fs,
    process::{Command, Stdio},
};

use depute_types::Verdict;
use proptest::{collection::vec, prelude::*, sample::select};

use crate::support::{
    Mode::{Asking, AutoApproving},
    proptest_config, rules, script_verdict,
};

const PIECES: &[&str] = &[
    " ", " ", " ", "\n", "\n", ";", " && ", " | ", "ok", "ok ", "bad", "bad ", "bad ", "a", "\\",
    "\\\n", "'", "\"", "`", "$(", ")", "(", "{ ", "}", "${a", ":-", "$", "#", "<<E", "<<'E'",
    "<<-E", "\nE", "<<E\n", "\"$(", ")\"", "\nE\n", "\t", "<<<", ">", ">&", "<(", "=", "a=", "!",
    "[", "]", "==", "=~", "2", "-",
];

/// What a script did when bash ran it.
struct Outcome {
    ran_bad: bool,
    wrote_a_file: bool,
}

fn run_in_bash(script: &str) -> Outcome {
    let setup = tempfile::tempdir().unwrap();
    let functions = setup.path().join("functions");
    let log = setup.path().join("log");
    fs::write(
        &functions,
        "ok() { :; }; bad() { : > $LOG; }; PATH=/nowhere",
    )
    .unwrap();
    let folder = tempfile::tempdir().unwrap();
    Command::new("/bin/bash")
        .args(["-c", script])
        .env_clear()
        .env("BASH_ENV", functions)
        .env("LOG", &log)
        .current_dir(&folder)
        .stdin(Stdio::null())
        .output()
        .unwrap();
    Outcome {
        ran_bad: log.exists(),
        wrote_a_file: folder.path().read_dir().unwrap().next().is_some(),
    }
}

proptest! {
    #![proptest_config(proptest_config(1500))]

    #[test]
    fn bash_runs_nothing_that_the_rules_did_not_see(
        before in vec(select(PIECES), 1..6),
        after in vec(select(PIECES), 0..5),
    ) {
        let script = format!("ok {}bad {}", before.concat(), after.concat());
        let under_an_approval = script_verdict(&rules(&["allow bash(ok *)"]), &script, Asking);
        let under_a_denial = script_verdict(&rules(&["deny bash(bad *)"]), &script, AutoApproving);
        let is_approved = under_an_approval == Verdict::Allow;
        if is_approved || under_a_denial == Verdict::Allow {
            let outcome = run_in_bash(&script);
            prop_assert!(!outcome.ran_bad, "{script:?} ran `bad`");
            prop_assert!(!(is_approved && outcome.wrote_a_file), "{script:?} wrote a file");
        }
    }
}
