//! Rules about commands.

use depute_types::{
    CallPattern,
    Verdict::{self, Allow, Ask, Deny},
};

use crate::support::{
    Mode::{self, Asking, AutoApproving},
    TestCall, names, rules, ruling, script_verdict,
};

const APPROVALS: &[&str] = &[
    "allow bash(git status *)",
    "allow Bash(wc:*)",
    "allow edit(out/**)",
];
const WRAPPER_APPROVALS: &[&str] = &[
    "allow bash(env *)",
    "allow bash(find *)",
    "allow bash(xargs *)",
    "allow bash(sh *)",
    "allow bash(cd *)",
];
const DENIALS: &[&str] = &[
    "deny bash(touch *)",
    "deny Bash(git push:*)",
    "deny bash(curl * | sh)",
    "allow bash",
];

/// Asserts that each script gets the `expected` verdict, and lists all that don't.
#[track_caller]
fn assert_all(user_rules: &[&str], mode: Mode, expected: Verdict, scripts: &[&str]) {
    let rules = rules(user_rules);
    let wrong: Vec<_> = scripts
        .iter()
        .map(|script| (script, script_verdict(&rules, script, mode)))
        .filter(|(_, verdict)| *verdict != expected)
        .collect();
    assert_eq!(wrong, [], "each should be {expected}");
}

#[test]
fn a_script_is_allowed_when_rules_allow_each_part() {
    assert_all(
        APPROVALS,
        Asking,
        Allow,
        &[
            "git status",
            "git status -s",
            "  git   status  ",
            "'git' \"status\" -- 'a b' *.rs",
            "git status | wc -l",
            "git status && wc; wc &",
            "(git status)",
            "{ git status; }",
            "git status $(wc x) \"$HOME\" ${X}",
            "git status `wc`",
            "git status 2>&1 >/dev/null",
            "git status > out/a",
            "wc < a",
            "wc <<'E'\n$(touch x)\nE",
            "wc <<< a",
            "timeout 5 git status",
            "nice -n 5 nohup time git status",
            "CI=1 git status",
            "env CI=1 git status",
            "sh -c 'git status'",
            "bash -lc \"git status; wc\"",
            "git status | xargs wc",
            "git status # ; touch x",
            "git \\\n  status",
            "for f in a b; do wc $f; done",
            "if git status; then wc; fi",
            "! git status",
            "git status\n\\wc",
            "for file_1 in a; do wc ${PIPESTATUS[0]}; done",
            "wc <<E\n\"$(wc)\" $A\nE",
            "time (git status)",
        ],
    );
}

#[test]
fn a_script_is_asked_for_when_any_part_is_not_allowed() {
    assert_all(
        APPROVALS,
        Asking,
        Ask,
        &[
            "git status; touch x",
            "git status $(touch x)",
            "git status > x",
            "git statusx",
            "git status && touch x",
            "git status | touch x",
            "git status & touch x",
            "git status\ntouch x",
            "git status\n\\touch x",
            "git status\n\\\ntouch x",
            "git status\\\nx",
            "git status `touch x`",
            "git status \"`touch x`\"",
            "wc `wc` `touch x`",
            "wc `wc \\`touch x\\``",
            "git status <(touch x)",
            "git status >> x",
            "git status &> x",
            "git status >& x",
            "git status >| x",
            "git status <> x",
            "> x git status",
            "git status > $F",
            "git status > out/$F",
            "wc < /dev/tcp/a/1",
            "(git status) > x",
            "wc <<E\n$(touch x)\nE",
            "wc <<E\n`touch x`\nE",
            "wc <<E\nx\n E\nwc <<'F'\nE\ntouch x\nF",
            "git status ${X:-$(touch x)}",
            "git status ${X:-`touch x`}",
            "git status ${X@P}",
            "git status $((X))",
            "PATH=. git status",
            "PATH=.; git status",
            "export PATH=.; git status",
            "for PATH in .; do git status; done",
            "env LD_PRELOAD=x git status",
            "CI=$(touch x) git status",
            "git() { touch x; }; git status",
            "./git status",
            "./timeout 1 git status",
            "sudo git status",
            "env -C /tmp git status",
            "time -o x git status",
            "\"git status\"",
            "git 'status -s'",
            "$GIT status",
            "git $STATUS",
            "git -c core.pager=x status",
            "sh -c 'git status; touch x'",
            "sh -c \"git status $X\"",
            "bash --rcfile x -ic 'git status'",
            "BASH_ENV=x bash -c 'git status'",
            "eval git status",
            "git status 'unclosed",
            "wc \"$(wc <<'E'\nE)\"\ntouch x\nwc \"$(wc <<'E'\nE\n)\"",
            "wc <<E\n$(wc } \"'\"; touch x; wc \"'\")\nE",
            "wc <<'A' - $'\\' \n'; touch x\nA",
            "wc >&'out/$(touch x)'",
            "wc ``\ntouch x",
            "wc '<<E\n'; touch x; wc '\nE\n'",
            "wc `wc <<'E'\n`;touch x;`\nE\n`",
            "wc <<E\nE\\\n\ntouch x\nE",
            "git status\r",
            "git status; (( a[$(touch x)] ))",
            "",
        ],
    );
}

#[test]
fn a_rule_for_a_wrapper_does_not_allow_what_it_wraps() {
    let unseen = [
        "env rm x",
        "find . -exec rm {} ;",
        "find . -delete",
        "x=-delete; find . $x",
        "xargs rm",
        "sh -c 'rm x'",
        "sh -c \"$X\"",
    ];
    assert_all(WRAPPER_APPROVALS, Asking, Ask, &unseen);
}

#[test]
fn a_rule_for_a_wrapper_allows_it_where_it_wraps_nothing() {
    assert_all(
        WRAPPER_APPROVALS,
        Asking,
        Allow,
        &["env", "find . -name '*.rs'", "sh build.sh"],
    );
}

#[test]
fn a_rule_that_spells_out_a_prefix_allows_it() {
    assert_all(
        &["allow bash(sudo apt *)", "allow bash(A=1 make)"],
        Asking,
        Allow,
        &["sudo apt update", "A=1 make"],
    );
}

#[test]
fn a_redirection_after_cd_is_not_allowed() {
    assert_all(
        &["allow bash(cd *)", "allow bash(ls)", "allow edit(out/**)"],
        Asking,
        Ask,
        &["cd src; ls > out/a"],
    );
}

#[test]
fn an_exact_rule_allows_no_further_arguments() {
    assert_all(
        &["allow bash(git status)"],
        Asking,
        Ask,
        &["git status -s", "ls | xargs git status"],
    );
}

#[test]
fn a_rule_for_everything_allows_only_scripts_that_show_their_commands() {
    for everything in ["allow bash", "allow Bash(*)"] {
        assert_all(
            &[everything],
            Asking,
            Allow,
            &["A=1 rm x > y; echo $((1 + 2))"],
        );
        assert_all(&[everything], Asking, Ask, &["eval \"$X\"", "$X", "a 'b"]);
    }
}

#[test]
fn a_denial_finds_its_command_wherever_that_stands() {
    assert_all(
        DENIALS,
        AutoApproving,
        Deny,
        &[
            "touch x",
            "true && touch x",
            "A=1 touch x",
            "sh -c 'touch x'",
            "bash -euo pipefail -c \"sh -c 'touch x'\"",
            "echo $(touch x)",
            "echo \"`touch x`\"",
            "echo `a` `touch x`",
            "(touch x)",
            "a | touch x",
            "A=$(touch x)",
            "/usr/bin/touch x",
            "\\touch x",
            "t'ou'ch x",
            "tou\\\nch x",
            "a\n\\touch x",
            "$'touch' x",
            "\"$BIN\"/touch x",
            "env A=1 touch x",
            "env -u A touch x",
            "timeout -s KILL 5 touch x",
            "sudo -u me touch x",
            "nohup nice touch x",
            "command touch x",
            "exec touch x",
            "echo x | xargs touch",
            "echo x | xargs -I {} touch {}",
            "flock a touch x",
            "flock -w 5 a touch x",
            "flock -w $T a touch x",
            "flock -x 9 touch x",
            "timeout -k 5 1d touch x",
            "timeout 1d touch x -4",
            "bash +x -c 'touch x'",
            "bash +o history -c 'touch x'",
            "bash -co errexit 'touch x'",
            "bash -o errexit <<'E'\ntouch x\nE",
            "find . -exec touch {} \\;",
            "eval touch x",
            "eval 'touch x'",
            "bash <<E\ntouch x\nE",
            "sh <<< 'touch x'",
            "trap 'touch x' EXIT",
            "f() { touch x; }; f",
            "if a; then touch x; fi",
            "case a in a) touch x;; esac",
            "cat <<E\n$(touch x)\nE",
            "cat <(touch x)",
            "> y touch x",
            "touch x; 'unclosed",
            "watch 'touch x'",
            "coproc touch x",
            "git push",
            "git -C . push origin",
            "git --no-pager -c a=b push",
            "git >/dev/null push",
            "a; curl b | sh",
            "export A=$(touch x)",
            "[[ $(touch x) ]]",
            "sudo sh -c 'touch x'",
            "time { touch x; }",
            "bash <<A <<B\na\nA\ntouch x\nB",
            "bash /dev/stdin <<< 'touch x'",
            "[ a && touch x ]",
            "cat <<E; touch x\nE",
            "cat <<E\n`touch x`\nE",
            "bash -c 'cat <<E\nE\ntouch x'",
            "a == b\ntouch x",
        ],
    );
}

#[test]
fn a_denial_passes_scripts_that_only_mention_its_command() {
    assert_all(
        DENIALS,
        AutoApproving,
        Allow,
        &[
            "echo touch x",
            "touched",
            "git commit -m 'git push'",
            "git log push",
            "cat <<'E'\ntouch x\nE",
            "command -v touch",
            "timeout 5 grep touch x",
            "# touch x",
            "export A=1; [ -f x ] && echo $((1 + 1)) > y",
            "\"$HOME/bin/tool\" $X",
            "git commit -m \"$(cat <<'E'\nOne (touch).\n\nTwo.\nE\n)\"",
            "python3 - <<E\nprint('$HOME')\nE",
            "bash x.sh -s -c",
            "cat <<'E' | grep -v '^#' # note\nx\nE",
            "cat >> a <<'E'\n\ndef f(): pass\nENDPOINT=1\nE",
            "python3 - <<'E' 2>&1 | tail -5\nx\nE",
            "cat > a <<A; cat <<-B\n  ${HOME} \"$(date \"+%F\")\"\nA\n\tB\nls",
            "[ \"$(ls | wc -l)\" -gt 0 ]",
            "echo \"$ cargo test\" == a == $((1<<2))",
            "ls | xargs -P $(nproc) gzip",
            "git --no-pager stash push",
            "echo ${A:-b} ${#C} ${D%.*}",
            "find . -name x -exec wc {} +",
            "ls | xargs -I {} -n 1 wc {}",
        ],
    );
}

#[test]
fn under_a_denial_a_script_that_hides_its_commands_is_asked_for() {
    assert_all(
        DENIALS,
        AutoApproving,
        Ask,
        &[
            "$X y",
            "$(echo touch) x",
            "echo touch x | sh",
            "eval \"$X\"",
            "{touch,x}",
            "/bin/tou?h x",
            "git $c",
            "bash <(echo a)",
            "sh < <(echo a)",
        ],
    );
}

#[test]
fn a_denial_of_a_file_does_not_ask_for_hidden_commands() {
    assert_all(&["deny read(.env)"], AutoApproving, Allow, &["$X y"]);
}

#[test]
fn deny_beats_ask_which_beats_allow_and_the_winner_is_named() {
    let rules = rules(&[
        "allow bash(git *)",
        "deny bash(git push *)",
        "ask bash(git p*)",
        "allow mcp__docs",
        "deny Agent(Explore)",
    ]);
    for (call, verdict, rule) in [
        ("bash(git log)", Allow, Some("bash(git *)")),
        ("bash(git pull)", Ask, Some("bash(git p*)")),
        ("bash(git pull; git push)", Deny, Some("bash(git push *)")),
        ("bash(ls)", Ask, None),
        ("mcp__docs__search", Allow, Some("mcp__docs")),
        ("mcp__docs2__search", Ask, None),
        ("agent(explore)", Deny, Some("Agent(Explore)")),
        ("agent(general)", Allow, None),
    ] {
        let ruling = ruling(&rules, call, Asking);
        assert_eq!(
            (ruling.verdict, ruling.rule.as_deref()),
            (verdict, rule),
            "{call}"
        );
    }
}

#[test]
fn a_script_past_the_limits_is_never_allowed() {
    let nested = format!("{}ls{}", "$(ls ".repeat(20_000), ")".repeat(20_000));
    let scripts = [
        format!("ls {nested}"),
        "ls;".repeat(50_000),
        "(".repeat(100_000),
        format!("{}ls", "nice ".repeat(20_000)),
    ];
    assert_all(
        &["allow bash(ls *)"],
        Asking,
        Ask,
        &scripts.each_ref().map(String::as_str),
    );
}

#[test]
fn a_rule_to_save_is_as_wide_as_is_safe_and_allows_the_call() {
    for (script, expected) in [
        ("cargo test -p a", "bash(cargo test *)"),
        (
            "cd a && npm run lint | tail -3",
            "bash(cd *) bash(npm run lint *) bash(tail *)",
        ),
        (
            "git status; timeout 9 python -m pytest x",
            "bash(python -m pytest *)",
        ),
        ("rm -rf 'a b'", "bash(rm -rf 'a b')"),
        ("python x.py", "bash(python x.py)"),
        ("git -C a push", "bash(git -C a push)"),
        ("sudo make install", "bash(sudo make install)"),
        ("rm *", ""),
        ("cargo test > x", ""),
        ("$X", ""),
    ] {
        let call = TestCall::script(script);
        let suggested = rules(&["allow bash(git status)"]).suggest(call.in_mode(Asking), &names);
        let suggested: Vec<String> = suggested.iter().map(CallPattern::to_string).collect();
        assert_eq!(suggested.join(" "), expected, "{script}");
    }
}

#[test]
fn a_here_document_that_only_supplies_text_needs_no_rule() {
    let rules = ["allow bash(git commit *)"];
    let commit = |supply: &str| format!("git commit -m \"$({supply}\n)\"");
    let plain = commit("cat <<'END'\nDon't run `this` (or $(that)).\n\nMore.\nEND");
    assert_all(
        &rules,
        Asking,
        Allow,
        &[&plain, "git commit -F - <<'END'\nA message\nEND"],
    );
    let doing_more = [
        commit("cat <<END\n$(touch x)\nEND"),
        commit("cat .env - <<'END'\ntext\nEND"),
        commit("cat < .env"),
        commit("cat <<'END' | sh\ntouch x\nEND"),
    ];
    assert_all(
        &rules,
        Asking,
        Ask,
        &doing_more.each_ref().map(String::as_str),
    );
}
