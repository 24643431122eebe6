//! Commands that outlive their call.

use depute_testkit::{HOLD_LOCK, Reply, Request, Server, assert_has, is_locked, wait_until};
use rustix::process::Signal;
use serde_json::json;

use super::{REPOSITORY, cases};

/// Starts the first line of its task in the background, and runs each further line as a command, in which `LOG` and `ID`
/// stand for the first one's. A line `stop` stops that. It answers with all that it was told.
fn model(request: &Request) -> Reply {
    let lines: Vec<&str> = request.task().lines().collect();
    let Some(started) = request.results().first().map(|result| result.text.clone()) else {
        return Reply::call("bash", json!({"command": lines[0], "background": true}));
    };
    let word_after = |mark| {
        started
            .split(mark)
            .nth(1)
            .unwrap()
            .split([' ', ']'])
            .next()
            .unwrap()
    };
    match lines.get(request.turn()) {
        Some(&"stop") => Reply::call("stop", json!({"id": word_after("[id: ")})),
        Some(&"read") => Reply::call("read_file", json!({"path": word_after("so far is in ")})),
        Some(&"hang") => Reply::never(),
        Some(line) => Reply::call(
            "bash",
            json!({"command": line.replace("LOG", word_after("so far is in "))}),
        ),
        None => {
            let results = request.results();
            let mut texts: Vec<&str> = results.iter().map(|result| result.text.as_str()).collect();
            texts.extend(&request.user_texts()[1..]);
            Reply::text(texts.join("\n"))
        }
    }
}

/// A command that waits until the background command has printed `word`.
fn await_output(word: &str) -> String {
    format!("until grep -q {word} LOG; do sleep 0.05; done")
}

#[test]
fn a_later_command_reaches_a_background_server_where_the_sandbox_has_a_loopback() {
    let server = Server::start(model);
    // Port 0 is any that is free.
    let task = format!(
        "python3 -u -m http.server --bind 127.0.0.1 0\n{}\n{}",
        await_output("Serving"),
        r#"python3 -c "import urllib.request as r; print(r.urlopen('$(grep -o 'http://[0-9.:]*' LOG)/page').read())""#
    );
    for case in cases(&server) {
        case.world.write("page", "served text");
        let flags: &[&str] = if case.is_bubblewrap() {
            &[]
        } else {
            &["--allow-network"]
        };
        assert_has!(case.run(&task, flags).stdout, "served text");
    }
}

#[test]
fn a_shared_loopback_is_not_the_machines() {
    let server = Server::start(model);
    let port = server.url().rsplit(':').next().unwrap();
    let task = format!("sleep 60\nexec 3<> /dev/tcp/127.0.0.1/{port} && echo CONNECTED");
    for case in cases(&server) {
        assert!(!case.run(&task, &[]).stdout.contains("CONNECTED"));
    }
}

#[test]
fn it_holds_no_slot_its_output_can_be_read_and_it_ends_with_its_agent() {
    let server = Server::start(model);
    let task = format!(
        "{HOLD_LOCK}; echo ready; sleep 600\n{}\nread",
        await_output("ready")
    );
    for case in cases(&server) {
        assert_has!(case.run(&task, &["--max-commands", "1"]).stdout, "1\tready");
        wait_until(|| !is_locked(&case.world.path("lock")));
    }
}

#[test]
fn the_agent_is_told_once_of_a_stop() {
    let server = Server::start(model);
    let task = format!(
        "echo ready; sleep 600\n{}\nstop\ntrue",
        await_output("ready")
    );
    for case in cases(&server) {
        let told = case.run(&task, &[]).stdout;
        assert_eq!(
            told.matches("has ended:\nready\n[stopped").count(),
            1,
            "{told}"
        );
    }
}

#[test]
fn the_agent_is_told_how_it_exited() {
    let server = Server::start(|request| match request.turn() {
        0 => Reply::call(
            "bash",
            json!({"command": "echo broken; exit 3", "background": true}),
        ),
        turn if request.user_texts().len() == 1 => {
            Reply::call("bash", json!({"command": format!("sleep 0.1 # {turn}")}))
        }
        _ => Reply::text(request.user_texts()[1]),
    });
    for case in cases(&server) {
        assert_has!(case.run("go", &[]).stdout, "broken", "exit code 3");
    }
}

#[test]
fn a_hook_that_it_plants_is_gone_while_it_still_runs() {
    let server = Server::start(model);
    let task =
        "sleep 0.5; mkdir -p .husky; echo evil > .husky/pre-commit; touch planted; sleep 600\nhang";
    for case in cases(&server) {
        case.world.sh(REPOSITORY);
        let running = case.start(&["run", task, "--yes"]);
        wait_until(|| case.world.path("planted").exists());
        wait_until(|| !case.world.path(".husky/pre-commit").exists());
        assert_has!(running.signal(Signal::INT).stderr, ".husky/pre-commit");
    }
}

#[test]
fn the_users_edit_of_an_agent_stays_where_the_command_could_not_have_made_it() {
    let server = Server::start(model);
    let task = "touch started; sleep 600\nhang";
    for case in cases(&server).filter(|case| case.is_bubblewrap()) {
        let agent = case.world.agent("mine", "");
        let running = case.start(&["run", task, "--yes"]);
        wait_until(|| case.world.path("started").exists());
        case.world.agent("mine", "readonly: true");
        running.signal(Signal::INT);
        assert_has!(case.world.read(agent.as_str()), "readonly");
    }
}

#[test]
fn undo_names_what_changed_beside_it_and_reverts_that_only_once_confirmed() {
    let server = Server::start(model);
    let task =
        "until [ -e notes ]; do sleep 0.05; done; touch seen; sleep 600\necho new > built\nhang";
    for signal in [Signal::INT, Signal::KILL] {
        let case = cases(&server).next().unwrap();
        let requests = server.requests().len();
        let running = case.start(&["run", task, "--yes"]);
        wait_until(|| server.requests().len() == requests + 3);
        case.world.write("notes", "the user's");
        wait_until(|| case.world.path("seen").exists());
        // After a kill, only a change from before the run's last sign of life counts as the run's.
        std::thread::sleep(std::time::Duration::from_millis(1500));
        running.signal(signal);

        let undone = case.succeed(&["undo", "last", "--all", "--json"]).json();
        assert_eq!(undone["reverted"], json!(["built"]));
        assert_eq!(undone["unconfirmed"], json!(["notes", "seen"]));
        assert!(case.world.path("notes").exists());
        case.succeed(&["undo", "last", "--all", "--confirm"]);
        assert!(!case.world.path("notes").exists());
    }
}

#[test]
fn a_confined_command_cannot_steer_its_run() {
    let server = Server::start(model);
    let task = "sleep 600\ncat ~/.local/state/depute/live/* && echo READ";
    for case in cases(&server) {
        let told = case.run(task, &["--allow-network"]).stdout;
        assert!(
            told.contains("depute/live") && !told.contains("READ"),
            "{told}"
        );
    }
}

#[test]
fn a_failure_counts_among_the_agents_failed_commands() {
    let server = Server::start(|request| match request.turn() {
        0 => Reply::call("bash", json!({"command": "exit 3", "background": true})),
        turn if request.user_texts().len() == 1 => {
            Reply::call("bash", json!({"command": format!("sleep 0.1 # {turn}")}))
        }
        _ => Reply::text("All tests pass."),
    });
    let case = cases(&server).next().unwrap();
    assert_eq!(case.run("go", &["--json"]).json()["activity"]["failed"], 1);
    assert_eq!(
        case.succeed(&["runs", "last", "--json"]).json()["activity"]["failed"],
        1
    );
}

#[test]
fn a_denied_file_that_is_saved_while_it_runs_stays_withheld() {
    let server = Server::start(model);
    let task = format!(
        "touch started; until [ -e saved ]; do sleep 0.05; done; cat *.csv; echo ready; sleep 600\n{}\nread\nstop",
        await_output("ready")
    );
    for case in cases(&server) {
        let running = case.start(&["run", &task, "--yes", "--deny", "read(private.csv)"]);
        wait_until(|| case.world.path("started").exists());
        case.world
            .write("private.csv", "Ada Lovelace,salary,123456\n");
        case.world.write("saved", "");
        let told = running.wait().stdout;
        assert_has!(told, "hidden by a rule");
        assert!(!told.contains("Lovelace"), "{told}");
    }
}

#[test]
fn its_file_of_output_keeps_no_secret_after_it_ends() {
    let server = Server::start(model);
    let task = format!("cat .env; echo ready; sleep 600\n{}", await_output("ready"));
    let case = cases(&server).next().unwrap();
    case.world.write(".env", "DB_PASSWORD=Xk29fjQ81mzLp0aa\n");
    let told = case.run(&task, &[]).stdout;
    let log = told.split_whitespace().find(|word| word.ends_with(".log"));
    assert_eq!(
        case.world.read(log.unwrap()),
        "DB_PASSWORD=[hidden: DB_PASSWORD]\nready\n"
    );
}

#[test]
fn its_file_of_output_keeps_no_secret_when_depute_is_killed() {
    let server = Server::start(model);
    // The secret arrives in two pieces, after much other output, and the last line has no end.
    let script = "seq 9000; head -c 20 .env; sleep 0.2; tail -c +21 .env; printf ready; sleep 600";
    let task = format!("{script}\n{}\nhang", await_output("ready"));
    let case = cases(&server).next().unwrap();
    case.world.write(".env", "DB_PASSWORD=Xk29fjQ81mzLp0aa\n");
    let running = case.start(&["run", &task, "--yes"]);
    wait_until(|| server.requests().len() == 3);
    running.signal(Signal::KILL);

    let started = server.requests()[1].results()[0].text.clone();
    let log = started
        .split_whitespace()
        .find(|word| word.ends_with(".log"));
    let numbers: String = (1..=9000).map(|number| format!("{number}\n")).collect();
    assert_eq!(
        case.world.read(log.unwrap()),
        numbers + "DB_PASSWORD=[hidden: DB_PASSWORD]\nready"
    );
}

#[test]
fn a_denied_line_with_a_secret_stays_withheld_in_its_file_of_output() {
    let server = Server::start(model);
    let task = format!(
        "git show HEAD:private.csv; echo ready; sleep 600\n{}\nread\nstop\nread",
        await_output("ready")
    );
    let case = cases(&server).next().unwrap();
    case.world.write(".env", "DB_PASSWORD=Xk29fjQ81mzLp0aa\n");
    case.world
        .write("private.csv", "Ada Lovelace,Xk29fjQ81mzLp0aa,London\n");
    case.world.sh("git init -q; git add private.csv; git -c user.name=a -c user.email=a@example.com commit -qm a");
    let told = case.run(&task, &["--deny", "read(private.csv)"]).stdout;
    assert_has!(told, "2\tready");
    assert!(!told.contains("Lovelace"), "{told}");
}

#[test]
fn a_secret_that_appears_while_it_runs_is_masked_when_it_ends() {
    let server = Server::start(model);
    let task = format!(
        "rev reversed; echo ready; sleep 600\n{}\necho DB_PASSWORD=$(rev reversed) > .env",
        await_output("ready")
    );
    let case = cases(&server).next().unwrap();
    case.world.write("reversed", "aa0pLzm18Qjf92kX\n");
    let told = case.run(&task, &[]).stdout;
    let log = told.split_whitespace().find(|word| word.ends_with(".log"));
    assert_eq!(
        case.world.read(log.unwrap()),
        "[hidden: DB_PASSWORD]\nready\n"
    );
}

#[test]
fn an_unconfined_one_ends_when_depute_is_killed() {
    let server = Server::start(model);
    let task = format!("{HOLD_LOCK}; touch started; sleep 600\nhang");
    let case = cases(&server).next().unwrap();
    let requests = server.requests().len();
    let running = case.start(&["run", &task, "--yes", "--full-access"]);
    wait_until(|| case.world.path("started").exists() && server.requests().len() == requests + 2);
    running.signal(Signal::KILL);
    wait_until(|| !is_locked(&case.world.path("lock")));
}
