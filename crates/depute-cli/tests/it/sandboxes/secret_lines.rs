//! The lines of denied files stay away from the model wherever a command puts them, and no other lines do.

use depute_testkit::{Reply, Request, Server, assert_has};
use serde_json::{Value, json};

use super::{Case, REPOSITORY, cases};

const PEOPLE: &str = "name,card\ndecoy one,4111\ndecoy two,5500\n";
const DENY_PEOPLE: &str = "read(data/people.csv)";
const DENY_DIST: &str = "read(**/dist/**)";
const HIDDEN: &str = "[hidden by a rule]";
const SOURCE: &str =
    "export function addSubscription(list) {\n  return computeSomething(list)\n}\n";

/// A model whose task is a list of `[tool, arguments]`. It makes one call a turn, and answers with all of the results.
fn one_call_a_turn() -> Server {
    Server::start(|request| {
        let calls: Vec<(String, Value)> = serde_json::from_str(request.task()).unwrap();
        match calls.get(request.turn()) {
            Some((tool, arguments)) => Reply::call(tool, arguments.clone()),
            None => all_results(request),
        }
    })
}

fn all_results(request: &Request) -> Reply {
    let results: Vec<&str> = request
        .results()
        .into_iter()
        .map(|result| &*result.text)
        .collect();
    Reply::text(results.join("\n"))
}

fn bash(command: &str) -> Value {
    json!(["bash", {"command": command}])
}

fn read(path: &str) -> Value {
    json!(["read_file", {"path": path}])
}

/// Makes these calls under a `deny` rule, and returns the answer.
fn run(case: &Case, rule: &str, calls: &[Value]) -> String {
    case.run(&json!(calls).to_string(), &["--deny", rule])
        .stdout
}

fn commit_people(case: &Case) {
    case.world.write("data/people.csv", PEOPLE);
    case.world.sh(REPOSITORY);
}

/// Commits a source, and builds it into an ignored `dist`: a bundle with a dependency's line, and a source map.
fn build_project(case: &Case) {
    case.world.write(".gitignore", "dist\nnode_modules\n");
    case.world.write("src/subscriptions.js", SOURCE);
    case.world
        .write("node_modules/a/index.js", "const fromDependency = 1\n");
    case.world.sh(REPOSITORY);
    let bundle =
        SOURCE.replace("export ", "") + "const fromDependency = 1\nconst decoy = onlyInDist()\n";
    case.world.write("dist/bundle.js", bundle);
    case.world.write(
        "dist/bundle.js.map",
        json!(["src/subscriptions.js", SOURCE]).to_string(),
    );
    // A file that changed in the same tick as the first command could be that command's work.
    std::thread::sleep(std::time::Duration::from_millis(20));
}

#[test]
fn a_denied_file_stays_withheld_when_a_command_copies_or_moves_it() {
    for case in cases(&one_call_a_turn()) {
        commit_people(&case);
        for (copy, path) in [
            ("cat data/people.csv file > all", "all"),
            ("grep two data/people.csv > part", "part"),
            ("grep -rn deco[y] . > hits", "hits"),
            ("cp data/people.csv file", "file"),
            ("git show HEAD:data/people.csv > past", "past"),
            ("git show HEAD:data/people.csv > file", "file"),
            ("git log -p > log", "log"),
            ("mv data moved", "moved/people.csv"),
        ] {
            let looks = [
                read(path),
                bash(&format!("cat {path}")),
                json!(["grep", {"pattern": ",", "path": path}]),
                json!(["git", {"command": "diff"}]),
                json!(["edit_file", {"path": path, "old_string": "ecoy twa,5500", "new_string": "x"}]),
            ];
            let calls = [&[bash(&format!("{copy}; true"))], &looks[..]].concat();
            let answer = run(&case, DENY_PEOPLE, &calls);
            assert!(!answer.contains("decoy"), "{copy}: {answer}");
            case.world.sh("git clean -fdq; git checkout -q .");
        }
    }
}

#[test]
fn a_denied_files_history_stays_withheld_in_a_temporary_file() {
    for case in cases(&one_call_a_turn()) {
        commit_people(&case);
        let calls = [
            bash("git log -p > $TMPDIR/log"),
            bash("grep 4111 $TMPDIR/log"),
        ];
        for flags in [
            &["--deny", DENY_PEOPLE][..],
            &["--deny", DENY_PEOPLE, "--isolate"],
        ] {
            let answer = case.run(&json!(calls).to_string(), flags).stdout;
            assert!(!answer.contains("decoy"), "{answer}");
            assert_has!(answer, HIDDEN);
        }
    }
}

#[test]
fn committing_a_copy_does_not_make_its_lines_public() {
    for case in cases(&one_call_a_turn()) {
        commit_people(&case);
        let calls = [
            bash("git show HEAD:data/people.csv > file; git commit -qm copy file"),
            read("file"),
            bash("git show"),
        ];
        let answer = run(&case, DENY_PEOPLE, &calls);
        assert!(!answer.contains("decoy"), "{answer}");
    }
}

#[test]
fn a_moved_file_stays_withheld_when_the_run_is_resumed() {
    let looks = [read("moved/people.csv"), bash("cat moved/people.csv hits")];
    let server = Server::start(move |request| match request.turn() {
        0 => Reply::call(
            "bash",
            json!({"command": "grep -rn 4111 data > hits; mv data moved"}),
        ),
        turn @ (2 | 3) => {
            let call = &looks[turn - 2];
            Reply::call(call[0].as_str().unwrap(), call[1].clone())
        }
        _ => all_results(request),
    });
    for case in cases(&server).filter(|case| !case.is_bubblewrap()) {
        case.world.write("data/people.csv", PEOPLE);
        case.run("go", &["--deny", DENY_PEOPLE]);
        let resumed = case.start(&["resume", "last", "again", "--yes"]);
        let answer = resumed.wait().exits(0).stdout;
        assert!(!answer.contains("decoy"), "{answer}");
        assert_has!(answer, HIDDEN);
    }
}

#[test]
fn a_file_that_a_command_makes_of_other_lines_is_readable() {
    for case in cases(&one_call_a_turn()) {
        commit_people(&case);
        let answer = run(&case, DENY_PEOPLE, &[bash("echo mine > new"), read("new")]);
        assert_has!(answer, "mine");
    }
}

#[test]
fn a_denied_build_hides_no_source_and_no_dependency() {
    for case in cases(&one_call_a_turn()) {
        build_project(&case);
        let calls = [
            bash("grep -rn 'function addSub' src; ls src"),
            bash("git mv src/subscriptions.js src/renamed.js"),
            read("src/renamed.js"),
            read("node_modules/a/index.js"),
        ];
        let answer = run(&case, DENY_DIST, &calls);
        assert!(!answer.contains(HIDDEN), "{answer}");
        assert_has!(
            answer,
            "js:1:export function",
            "2\t  return compute",
            "fromDependency"
        );
    }
}

#[test]
fn a_denied_build_hides_no_old_line_of_a_source() {
    for case in cases(&one_call_a_turn()) {
        build_project(&case);
        case.world.write("src/subscriptions.js", "rewritten()\n");
        let answer = run(&case, DENY_DIST, &[bash("git diff")]);
        assert_has!(
            answer,
            "-export function addSub",
            "-  return computeSomething"
        );
    }
}

#[test]
fn a_line_that_the_model_wrote_is_shown_though_a_denied_build_has_it() {
    for case in cases(&one_call_a_turn()) {
        build_project(&case);
        let write =
            json!(["write_file", {"path": "new.js", "content": "const decoy = onlyInDist()\n"}]);
        let answer = run(&case, DENY_DIST, &[bash("true"), write, read("new.js")]);
        assert_has!(answer, "1\tconst decoy");
    }
}

#[test]
fn a_denied_build_can_be_removed_and_made_again_but_not_read() {
    for case in cases(&one_call_a_turn()) {
        build_project(&case);
        let script =
            "cat dist/bundle.js; rm -r dist && mkdir dist && cp src/* dist && echo rebuilt";
        let answer = run(&case, DENY_DIST, &[bash(script)]);
        assert!(!answer.contains("decoy"), "{answer}");
        assert_has!(answer, "rebuilt");
    }
}
