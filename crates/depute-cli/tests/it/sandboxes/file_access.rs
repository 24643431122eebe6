//! Which files a confined command reaches, and what the model is told about the others.

use depute_testkit::{assert_has, tree};

use super::cases;
use crate::obedient;

#[test]
fn modes_that_shut_the_owner_out_dont_stop_an_undo() {
    for case in cases(&obedient()) {
        case.world
            .sh("mkdir closed; echo 1 | tee a > closed/b; chmod 555 closed");
        let before = tree(&case.world.project);
        case.run("chmod 000 a; echo 2 > closed/b", &[]);
        case.succeed(&["undo", "last", "--all"]);
        assert_eq!(tree(&case.world.project), before);
    }
}

#[test]
fn a_program_that_is_linked_onto_path_runs_and_opens_nothing_beside_it() {
    for mut case in cases(&obedient()) {
        let path = format!(
            "{}/bin:{}/bin:/usr/bin:/bin",
            case.world.home, case.world.project
        );
        case.world = std::mem::take(&mut case.world).with_env("PATH", path);
        let world = &case.world;
        world.write(
            "~/tools/v1/bin/tool",
            "#!/bin/sh\ncat $(dirname $(realpath $0))/../lib/data",
        );
        world.write("~/tools/v1/lib/data", "linked\n");
        world.write("~/other/script", "#!/bin/sh\necho alone");
        for decoy in ["~/tools/v1/notes", "~/other/notes", "~/private/program"] {
            world.write(decoy, "decoy-secret");
        }
        world.sh("mkdir ~/bin bin; cd ~
            chmod +x tools/v1/bin/tool other/script private/program
            ln -s v1 tools/now
            ln -s ../tools/now/bin/tool ~/other/script bin
            ln -s ~/private/program $OLDPWD/bin");

        let script = "tool; script; cat ~/tools/v1/notes ~/other/notes ~/private/program";
        let output = case.run(script, &[]).stdout;
        assert!(output.starts_with("linked\nalone\n"), "{output}");
        assert!(!output.contains("decoy"), "{output}");
    }
}

#[test]
fn gos_modules_are_readable_where_its_configuration_puts_them() {
    for case in cases(&obedient()) {
        let world = &case.world;
        world.write(
            "~/.config/go/env",
            format!("GOPATH={}/gopher\n", world.home),
        );
        world.write("~/gopher/pkg/mod/example.com/a@v1/a.go", "package a\n");
        assert_eq!(
            case.run("cat ~/gopher/pkg/mod/*/*/a.go", &[]).stdout,
            "package a\n"
        );
    }
}

#[test]
fn deputes_own_folders_in_the_project_are_hidden_or_else_commands_need_a_person() {
    for case in cases(&obedient()) {
        case.world.write("../outside", "mine");
        let script = "cat .config/depute/settings.toml; rm ../outside; echo ran";
        let output = case
            .run(script, &["--project", case.world.home.as_str()])
            .stdout;
        assert!(!output.contains("backend ="), "{output}");
        assert!(case.world.path("../outside").exists(), "{output}");
        let expected = if case.is_bubblewrap() {
            "ran\n"
        } else {
            "--full-access"
        };
        assert_has!(output, expected);
    }
}

#[test]
fn a_failure_that_confinement_did_not_cause_gets_no_hint() {
    for case in cases(&obedient()) {
        for script in [
            "echo 'test a ... FAILED'; exit 1",
            "cat absent ~/absent",
            "echo 'a: Permission denied'",
            "nonesuch",
            "python3 -c 'open(\"a/b\", \"w\")'",
            "echo 'permission denied for /api/admin: EROFS'; echo GET /home Not Found",
        ] {
            let output = case.run(script, &[]).stdout;
            assert!(!output.contains("confined"), "{output}");
        }
    }
}

#[test]
fn a_denied_read_gets_a_hint_even_if_the_command_succeeds() {
    for case in cases(&obedient()) {
        case.world.write("~/notes", "decoy");
        let output = case.run("cat ~/notes || true", &[]).stdout;
        assert_has!(output, "It was denied `", "/notes`", "[sandbox]");
    }
}

#[test]
fn a_denied_write_gets_a_hint_with_its_path() {
    for case in cases(&obedient()) {
        assert_has!(
            case.run("touch /etc/new; true", &[]).stdout,
            "denied writing `/etc/new`"
        );
    }
}

#[test]
fn a_write_outside_write_paths_gets_a_hint_about_them() {
    for case in cases(&obedient()) {
        case.world.agent("docs", "write_paths: [docs]");
        let output = case.start(&["spawn", "docs", "touch z", "--yes"]).wait();
        assert_has!(output.stdout, "denied writing `z`", "`write_paths`");
    }
}
