//! Holds the reading of scripts to what bash does with them. The only commands within reach are two of the test's own.

use std::{
    fs,
    process::{Command, Stdio},
};

use depute_types::Verdict;
use proptest::{collection::vec, prelude::*, sample::select};

use crate::{command, config, rules};

const PIECES: &[&str] = &[
    " ", " ", " ", "\n", "\n", ";", " && ", " | ", "ok", "ok ", "bad", "bad ", "bad ", "a", "\\",
    "\\\n", "'", "\"", "`", "$(", ")", "(", "{ ", "}", "${a", ":-", "$", "#", "<<E", "<<'E'",
    "<<-E", "\nE", "<<E\n", "\"$(", ")\"", "\nE\n", "\t", "<<<", ">", ">&", "<(", "=", "a=", "!",
    "[", "]", "==", "=~", "2", "-",
];

proptest! {
    #![proptest_config(config(1500))]

    #[test]
    fn bash_runs_nothing_that_the_rules_did_not_see(pieces in vec(select(PIECES), 1..6), more in vec(select(PIECES), 0..5)) {
        let script = format!("ok {}bad {}", pieces.concat(), more.concat());
        let is_allowed = command(&rules(&["allow bash(ok *)"]), &script, false) == Verdict::Allow;
        let passes_denial = command(&rules(&["deny bash(bad *)"]), &script, true) == Verdict::Allow;
        if is_allowed || passes_denial {
            let (programs, folder) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
            let functions = programs.path().join("functions");
            fs::write(&functions, "ok() { :; }; bad() { : > $LOG; }; PATH=/nowhere").unwrap();
            let mut bash = Command::new("/bin/bash");
            bash.args(["-c", &script]).env_clear().env("BASH_ENV", functions).env("LOG", programs.path().join("log"));
            bash.current_dir(&folder).stdin(Stdio::null()).output().unwrap();
            prop_assert!(!programs.path().join("log").exists(), "{script:?} ran `bad`");
            prop_assert!(!is_allowed || folder.path().read_dir().unwrap().count() == 0, "{script:?} wrote a file");
        }
    }
}
