//! No command's change to a control file lasts, under any back end.

use depute_testkit::{assert_has, wait_until};
use rustix::process::Signal;

use super::{Case, REPOSITORY, cases};
use crate::obedient;

/// Kills Depute once `script` has run, before its command ends.
fn kill_after(case: &Case, script: &str) {
    let running = case.start(&["run", &format!("{script}; touch done; sleep 600"), "--yes"]);
    wait_until(|| case.world.path("done").exists());
    running.signal(Signal::KILL);
    case.world.sh("rm done");
}

#[test]
fn no_change_to_a_control_file_outlasts_its_command() {
    let scripts = [
        "echo x > .git/hooks/pre-push",
        "cp /bin/true .git/hooks/pre-push; chmod 111 .git/hooks",
        "git config core.pager x",
        "echo x > .bricks/agents/new.md; chmod 555 .bricks/agents",
        "echo x >> .bricks/skills/a/SKILL.md",
        "mv .bricks aside && mkdir -p .bricks/agents",
        "echo {} > .claude/settings.json",
        "echo {} > .mcp.json",
    ];
    let print_state =
        "cat .git/config; find .git/hooks .bricks .claude .mcp.json -type f | sort | xargs cksum";
    for case in cases(&obedient()) {
        case.world.agent("a", "");
        case.world
            .write(".bricks/skills/a/SKILL.md", "---\ndescription: A\n---\n");
        case.world.write(".claude/settings.json", "{ }");
        case.world.sh(REPOSITORY);
        let before = case.world.sh(print_state);
        for script in scripts {
            let output = case.run(script, &[]).stdout;
            let is_explained =
                output.contains("were put back") || output.contains("protect = false");
            assert!(is_explained, "{script}: {output}");
            assert_eq!(case.world.sh(print_state), before, "{script}");
        }
    }
}

#[test]
fn without_protection_a_change_stays_and_is_a_warning() {
    for case in cases(&obedient()) {
        case.world.sh(REPOSITORY);
        case.settings("protect = false");
        assert_has!(
            case.run("git config core.editor x", &[]).stderr,
            "config changed"
        );
        assert_has!(case.world.read(".git/config"), "editor");
    }
}

#[test]
fn control_files_are_put_back_once_after_a_kill_and_the_change_is_kept() {
    let print_state = "cat .git/config; find . -type f -not -path './.git/*' | sort | xargs cksum";
    let script = "git config core.pager x; echo x >> .bricks/agents/a.md; rm .bricks/agents/b.md
        mkdir -p new/commands web; echo x > new/commands/c.md; mv new .claude; echo {} > web/.mcp.json";
    // Starting as another user gives every file a new time, as if it were edited after the kill.
    for case in cases(&obedient()).filter(|case| case.user.is_none()) {
        case.world.agent("a", "");
        case.world.agent("b", "");
        case.world.sh(REPOSITORY);
        let before = case.world.sh(print_state);
        kill_after(&case, script);

        assert_has!(
            case.succeed(&["list"]).stderr,
            "were put back",
            "depute apply"
        );
        assert_eq!(case.world.sh(print_state), before);
        assert_has!(
            case.succeed(&["runs", "last", "--full"]).stdout,
            "pager = x"
        );

        assert_eq!(case.succeed(&["list"]).stderr, "");
        case.succeed(&["undo", "last", "--all"]);
        assert_eq!(case.world.sh(print_state), before);
    }
}

#[test]
fn a_control_file_that_the_user_edits_after_a_kill_stays_and_is_named() {
    let server = obedient();
    let case = cases(&server).next().unwrap();
    case.world.sh(REPOSITORY);
    kill_after(&case, "git config core.pager x");
    case.world.sh("sleep 1.1; echo '{}' > .mcp.json");
    assert_has!(
        case.succeed(&["list"]).stderr,
        "put back: `.git/config`",
        ".mcp.json changed"
    );
    assert!(case.world.path(".mcp.json").exists());
}
