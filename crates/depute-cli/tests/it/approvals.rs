use depute_testkit::{Reply, Server, assert_has};
use serde_json::json;

use crate::{Depute, terminal::Terminal, world};

const PROMPT: &str = "[y] once";

fn bash(command: &str) -> Reply {
    Reply::call("bash", json!({"command": command}))
}

fn two_children(command: &str) -> Server {
    let child = vec![bash(command).once_live(2), bash(command), Reply::echo()];
    Server::scripted([
        (
            "go",
            vec![
                Reply::spawns("general", ["child 1", "child 2"]),
                Reply::echo(),
            ],
        ),
        ("child", child),
    ])
}

#[test]
fn questions_queue_name_their_agent_and_take_three_answers() {
    let server = two_children("echo ran >> log # \u{1b}[2J");
    let world = world(&server);
    let (mut terminal, run) = Terminal::run(&world, &["run", "go"]);
    for (times, answer) in (1..).zip(["y", "n use the makefile", "what?", "a"]) {
        terminal.answer(PROMPT, times, answer);
    }
    run.wait().exits(0);

    let screen = terminal.text();
    assert_has!(
        screen,
        "general #1 wants to use bash",
        "general #2 wants to use bash",
        "\\u{1b}[2J"
    );
    assert_eq!(
        screen.matches("wants to use").count(),
        3,
        "the fourth call is the same as the third"
    );
    assert_eq!(world.read("log"), "ran\n".repeat(3));
    assert!(
        server
            .requests()
            .iter()
            .flat_map(|it| it.results())
            .any(|it| it.text.ends_with("the user says: use the makefile"))
    );
}

#[test]
fn a_fourth_answer_saves_the_rule_that_the_question_shows() {
    let server = two_children("echo ran | wc -l");
    let world = world(&server);
    world.settings("# Mine\n[permissions]\nallow = ['bash(wc *)']\n");
    let (mut terminal, run) = Terminal::run(&world, &["run", "go"]);
    terminal.answer(PROMPT, 1, "s");
    run.wait().exits(0);
    assert_has!(
        terminal.text(),
        "no rule allows `echo ran`",
        "would allow",
        "bash(echo *)",
        "[s] save the rule"
    );
    assert_eq!(
        terminal.text().matches("wants to use").count(),
        1,
        "the question that waited is no longer put"
    );
    assert_eq!(
        world.read("~/.config/depute/settings.toml"),
        "# Mine\n[permissions]\nallow = ['bash(wc *)', \"bash(echo *)\"]\n"
    );
    world.depute(&["run", "go"]).exits(0);
    assert!(
        server
            .requests()
            .iter()
            .flat_map(|it| it.results())
            .all(|it| !it.text.contains("denied"))
    );
}

#[test]
fn a_question_about_an_edit_shows_its_diff() {
    let edit = |old: &str| {
        Reply::call(
            "edit_file",
            json!({"path": "a", "old_string": old, "new_string": "2\u{1b}[2J"}),
        )
    };
    let write = Reply::call("write_file", json!({"path": "b", "content": "new\n"}));
    let server = Server::sequence(vec![edit("absent"), edit("two"), write, Reply::echo()]);
    let world = world(&server);
    world.write("a", "one\ntwo\n");
    let (mut terminal, run) = Terminal::run(&world, &["run", "go", "--yes", "--ask", "edit"]);
    terminal.answer(PROMPT, 1, "n");
    terminal.answer(PROMPT, 2, "y");
    run.wait().exits(0);
    assert_has!(
        terminal.text(),
        "+++ b/a",
        "   one",
        "-two",
        "+2\\u{1b}[2J",
        "--- /dev/null",
        "+new"
    );
    assert!(!terminal.text().contains("[s]"));
    assert_eq!([world.read("a"), world.read("b")], ["one\ntwo\n", "new\n"]);
}

#[test]
fn with_nobody_to_ask_a_command_is_denied_unless_approved_beforehand() {
    let server = Server::scripted([("go", vec![bash("echo ran"), Reply::echo()])]);
    let world = world(&server);
    assert_has!(
        world.depute(&["run", "go"]).exits(0).stdout,
        "nobody to ask",
        "--yes"
    );
    assert_eq!(world.depute(&["run", "go", "--yes"]).stdout, "ran\n");
    world.settings("auto_approve = true");
    assert_eq!(world.depute(&["run", "go"]).stdout, "ran\n");
}

#[test]
fn a_question_shows_each_character_that_hides_or_moves_others() {
    let server = Server::sequence(vec![
        bash("echo ok \u{2067}; touch x #\u{2069}\u{200f}\u{200b}\r\n"),
        Reply::echo(),
    ]);
    let world = world(&server);
    let (mut terminal, run) = Terminal::run(&world, &["spawn", "general", "go"]);
    terminal.answer(PROMPT, 1, "n");
    run.wait();
    assert_has!(
        terminal.text(),
        r"command: echo ok \u{2067}; touch x #\u{2069}\u{200f}\u{200b}\r"
    );
}

#[test]
fn a_person_decides_whether_a_change_to_a_control_file_stays_and_can_apply_it_later() {
    let plant = "git config core.pager mine; mkdir .claude; echo '{}' > .claude/settings.json";
    for (answer, stays) in [("y", true), ("n", false)] {
        let server = Server::sequence(vec![bash(plant), Reply::echo()]);
        let world = world(&server);
        world.sh("git init -q");
        let is_there = || {
            [
                world.path(".claude/settings.json").exists(),
                world.read(".git/config").contains("mine"),
            ]
        };
        let (mut terminal, run) = Terminal::run(&world, &["run", "go", "--yes"]);
        terminal.answer(PROMPT, 1, answer);
        run.wait().exits(0);
        assert_has!(terminal.text(), "control files changed", "pager = mine");
        assert_eq!(is_there(), [stays; 2]);
        if stays {
            continue;
        }
        assert_has!(
            world.depute(&["runs", "last", "--full"]).stdout,
            "this change was put back",
            "pager = mine"
        );
        assert_has!(
            world.depute(&["apply", "last"]).exits(1).stdout,
            "Only a person"
        );
        let (mut terminal, apply) = Terminal::run(&world, &["apply", "last"]);
        terminal.answer(PROMPT, 1, "y");
        apply.wait().exits(0);
        assert_eq!(is_there(), [true; 2]);
        assert_eq!(
            world.depute(&["runs", "last", "--json"]).json()["isolation"],
            json!(null)
        );
        world.depute(&["undo", "last"]).exits(0);
        assert_eq!(is_there(), [false; 2]);
    }
}

#[test]
fn apply_shows_the_text_of_a_hook_that_holds_a_zero_byte() {
    let script = r"printf 'echo RAN\n#\0\377\n' >> .husky/pre-commit";
    let server = Server::sequence(vec![bash(script), Reply::echo()]);
    let world = world(&server);
    world.write(".husky/pre-commit", "true\n");
    world.sh("git init -q");
    world.depute(&["run", "go", "--yes"]).exits(0);

    let (mut terminal, apply) = Terminal::run(&world, &["apply", "last"]);
    terminal.answer(PROMPT, 1, "y");
    apply.wait().exits(0);
    assert_has!(terminal.text(), "+echo RAN", r"+#\u{0}\xff");
}

#[test]
fn an_agent_that_another_depute_makes_during_a_command_is_not_put_back() {
    let script =
        "touch started; until [ -e go-on ]; do sleep 0.01; done; echo x >> .bricks/agents/mine.md";
    let server = Server::sequence(vec![bash(script), Reply::echo()]);
    let world = world(&server);
    world.sh("git init -q");
    let run = world.start(&["run", "go", "--yes"]);
    depute_testkit::wait_until(|| world.path("started").exists());
    world.depute(&["new", "mine"]).exits(0);
    let made = world.read(".bricks/agents/mine.md");
    world.write("go-on", "");
    assert_has!(run.wait().exits(0).stdout, "were put back");
    assert_eq!(world.read(".bricks/agents/mine.md"), made);
}
