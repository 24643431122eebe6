use depute_definition::{Dialect, Origin, Reading};

use crate::{TOOLS, agent, allowed_among, read, tools};

const ALL: &str = "read write edit bash glob grep";

#[test]
fn each_tools_spellings_mean_ours() {
    let rows = [
        ("read", "Read read_many_files read/readFile READ_FILE"),
        ("write", "Write WriteFile edit/createFile"),
        ("edit", "Edit MultiEdit replace patch"),
        ("write edit", "editFiles edit/editFiles"),
        (
            "bash",
            "Bash shell execute run_shell_command runCommands terminalCommand execute/runInTerminal",
        ),
        ("bash", "ShellTool"),
        ("glob", "Glob LS list list_directory"),
        ("grep", "Grep grep_search"),
        ("read glob grep", "search codebase search/codebase"),
        ("", "WebFetch mcp__db__query execute/getTerminalOutput"),
    ];
    for (ours, theirs) in rows {
        for spelling in theirs.split(' ') {
            assert_eq!(
                tools(&agent(&format!("tools: [{spelling}]"))),
                ours,
                "{spelling}"
            );
        }
    }
}

#[test]
fn copilots_edit_also_creates_files() {
    let copilot = Reading::of(
        "---\ntools: [edit]\n---\n",
        Origin::imported("a").dialect(Dialect::Copilot),
    );
    assert_eq!(tools(&copilot.definition.unwrap()), "write edit");
}

#[test]
fn each_form_of_restriction_narrows() {
    let cases = [
        ("", ALL),
        ("tools: null", ALL),
        ("tools:", ALL),
        ("tools: *", ALL),
        ("tools: ['*', Read]", ALL),
        ("tools: []", ""),
        ("tools: ''", ""),
        ("tools: Read, Grep", "read grep"),
        ("Allowed_Tools: Read Grep", "read grep"),
        (
            "allowed-tools: Read, Bash(git diff:*), Bash(npm run a,b)",
            "read bash?",
        ),
        ("tools: [Read, Bash(a, b)]", "read bash?"),
        ("tools: Bash(*)", "bash"),
        (
            "tools: {bash: false, write: no, read: true}",
            "read edit glob grep",
        ),
        ("tools: {edit: false}", "read bash glob grep"),
        ("tools: {'*': false, grep: true}", "grep"),
        ("disallowedTools: Write, Bash", "read edit glob grep"),
        ("disallowed_tools: [Edit]", "read bash glob grep"),
        (
            "disallowedTools: [“Bash”, mcp__*, Task, LSP]",
            "read write edit glob grep",
        ),
        (
            "disallowedTools: Bash(rm:*)",
            "read write edit bash? glob grep",
        ),
        ("disallowedTools: '*_file'", "bash glob grep"),
        ("disallowedTools: *", ""),
        ("tools: [Read, Bash]\ndisallowedTools: shell", "read"),
        ("readonly: true", "read glob grep"),
        ("read-only: 'Yes'", "read glob grep"),
        ("readonly: false", ALL),
        ("permissionMode: plan", "read glob grep"),
        ("permissionMode: delegate", "read glob grep"),
        ("permission_mode: bypassPermissions", ALL),
        (
            "permission: {edit: deny, bash: ask, webfetch: deny}",
            "read bash? glob grep",
        ),
        (
            "permissions: {bash: {'*': deny}, edit: {'**/*': deny, a: deny}}",
            "read glob grep",
        ),
        (
            "permission: {bash: {'git *': allow, '*': deny}}",
            "read write edit bash? glob grep",
        ),
        (
            "permission: {bash: {'git *': allow}}",
            "read write edit bash? glob grep",
        ),
        (
            "permission: {edit: {'*.env': deny}, bash: {'*': allow}}",
            "read write? edit? bash glob grep",
        ),
        (
            "permission: {'*': deny, read: allow, bash: ask}",
            "read bash?",
        ),
        (
            "permission: {'*': ask, read: allow}",
            "read write? edit? bash? glob? grep?",
        ),
        ("permission: deny", ""),
        (
            "permissions: {allow: [Bash], deny: [Write, 'Read(.env)']}",
            "read? edit bash glob grep?",
        ),
        ("tools: [Read]\npermission: {bash: allow}", "read"),
        ("tools: Read *", ""),
        ("tools:\n  - Read\n  - Bash git diff *", "read"),
        ("tools: [Read, Create Issue, Execute SQL]", "read"),
        ("tools: Read, Grep // never Bash or Write", "read"),
        ("tools: Read Bash(git diff:*) Grep", "read bash? grep"),
        ("tools: Read(docs/**), Grep", "read? grep?"),
        (
            "disallowedTools: Bash Write WebFetch",
            "read edit glob grep",
        ),
        ("disallowedTools: Bash:*", "read write edit glob grep"),
        (
            "disallowedTools: Bash:rm, db:query",
            "read write edit bash? glob grep",
        ),
        ("tools: {'*': false, 'Bash:rm': false}", ""),
        (
            "excludeTools: ShellTool, WriteFileTool, EditTool",
            "read glob grep",
        ),
        ("deniedTools: Bash", "read write edit glob grep"),
        ("blocked_tools: Bash", "read write edit glob grep"),
        ("disabled-tools: Bash", "read write edit glob grep"),
        (
            "disallowedTools: ['*mcp*', batch, execute/getTerminalOutput]",
            ALL,
        ),
        ("tools: {'*_github_*': false}", ALL),
        ("disallowedTools: '*_search'", "read write edit bash glob"),
        ("disallowedTools: '*sh*ll*'", "read write edit glob grep"),
        (
            "permissions: {allow: ['Bash(git diff:*)']}",
            "read write edit bash? glob grep",
        ),
        ("permissions:\n  allow: [Read]\n  deny:", ALL),
        (
            "permission: {read: {'*.env': deny}}",
            "read? write edit bash glob grep?",
        ),
        ("search: false\nshell: bash", ALL),
        ("description: Checks: the file\n  permissions", ALL),
    ];
    for (fields, expected) in cases {
        assert_eq!(tools(&agent(fields)), expected, "{fields}");
    }
}

#[test]
fn a_restriction_that_is_not_understood_breaks_the_file() {
    let cases = [
        "tool: Read",
        "tolos: Read",
        "allowed tools: Read",
        "disalowedTools: Bash",
        "tools: Read\ntools: Bash",
        "tools: Read\nallowed-tools: Read",
        "tools: 5",
        "tools: false",
        "tools: [[Read]]",
        "tools: Bash(git",
        "tools: {bash: maybe}",
        "tools: {bsh: false}",
        "disallowedTools: Bsh",
        "disallowedTools: Bash|Write",
        "disallowedTools: {bash: true}",
        "readonly: ture",
        "readonly:",
        "permissionMode: plna",
        "permission: {bash: never}",
        "permission: {edti: deny}",
        "permission: [bash]",
        "write_paths: [../other]",
        "write_paths: [/etc]",
        "write_paths: ['*.md']",
        "write_paths:",
        "base: &base {tools: []}\n<<: *base",
        "description: Runs on: and on\n  tools: []",
        "description: A: <example>\ntolos: []",
        "tools: All tools except Bash, Write, Edit",
        "tools: Read, Grep // no Bash, Write",
        "tools: [Read, -Bash]",
        "tools: ['*', '!Bash']",
        "tools: Bash(git diff) *",
        "tools: '* (not Bash)'",
        "permission:\nedit: deny\nbash: deny",
        "permission:\nbash:\n  '*': ask",
        "permissions:\ndeny: [Bash]",
        "tools:\nwrite: false",
        "tools:\nsearch: false",
        "disallowedTools: Write/Edit",
        "disallowedTools: Bsh:*",
        "description: x\n- tools: Read",
        "description: x\n--- # comment\ntools: Read",
        "description: x\n--------\n\nmore\ntools: Read",
    ];
    for fields in cases {
        let reading = read(fields);
        assert!(
            reading.is_broken() && reading.definition.is_none(),
            "{fields}"
        );
        assert_eq!(reading.name.as_deref(), Some("a"), "{fields}");
    }
}

#[test]
fn a_denial_binds_a_hosts_own_tools_by_wildcard_and_in_any_case() {
    let cases = [
        ("disallowedTools: 'db_*'", "upload_file deploy"),
        ("disallowedTools: '*_file'", "db_drop DB-query deploy"),
        ("disallowedTools: Deploy", "db_drop DB-query upload_file"),
        ("tools: {'d*': false}", "upload_file"),
        (
            "tools: [db_drop, deploy]\npermission: {'db_*': deny}",
            "deploy",
        ),
        (
            "permission: {'*o*': ask}",
            "db_drop? DB-query upload_file? deploy?",
        ),
        (
            "disallowedTools: db_*(users)",
            "db_drop? DB-query? upload_file deploy",
        ),
    ];
    let own = ["db_drop", "DB-query", "upload_file", "deploy"];
    for (fields, expected) in cases {
        let agent = agent(fields);
        assert_eq!(allowed_among(&agent, &own), expected, "{fields}");
        assert_eq!(
            agent.missing_tools(&[&TOOLS[..], &own].concat()),
            None,
            "{fields}"
        );
    }
}

#[test]
fn one_key_names_at_most_500_tools() {
    for (key, entry) in [
        ("tools", "- a*#"),
        ("disallowedTools", "- a*#"),
        ("tools", "a*#: false"),
    ] {
        let read = |count: u32| {
            let entries: String = (0..count)
                .map(|number| format!("\n {}", entry.replace('#', &number.to_string())))
                .collect();
            read(&format!("{key}:{entries}"))
        };
        assert!(!read(500).is_broken());
        assert!(
            read(501).diagnostics[0]
                .message
                .contains("more than 500 tools")
        );
    }
}

#[test]
fn write_paths_are_plain_folders() {
    assert_eq!(
        agent("write_paths: [./docs/, tests/unit/**]")
            .restrictions()
            .write_paths()
            .unwrap(),
        ["docs", "tests/unit"]
    );
}

#[test]
fn an_empty_list_of_write_paths_allows_no_folder() {
    assert_eq!(
        agent("writePaths: []").restrictions().write_paths(),
        Some(&[][..])
    );
}

#[test]
fn tools_that_the_host_lacks_get_one_warning() {
    let agent = agent("tools: [Read, WebFetch, lookup]\npermission: {webfetch: deny}");
    let warning = agent
        .missing_tools(&[&TOOLS[..], &["lookup"]].concat())
        .unwrap();
    assert_eq!(
        (warning.message.as_str(), warning.line()),
        ("there is no tool for `WebFetch`, `webfetch`", Some(3))
    );
}

#[test]
fn git_goes_to_those_who_could_have_run_it_or_name_it() {
    let cases = [
        "",
        "tools: git",
        "tools: [changes, codebase]",
        "tools: Read, Bash",
        "tools: {read: true, bash: true, '*': false}",
        "tools: {write: false}",
        "readonly: true",
        "tools: Read, Bash\npermissionMode: plan",
        "disallowedTools: Bash\ntools: Read, git",
        "disallowedTools: Bash(rm:*), Bash(git push:*), get",
        "permission: {bash: ask}",
        "permission: {bash: {'*': deny, 'git *': allow}}",
        "permission: {'*': deny, git: allow}",
        "permission: {bash: {'git push*': ask}}",
    ];
    for fields in cases {
        assert_eq!(allowed_among(&agent(fields), &["git"]), "git", "{fields}");
    }
}

#[test]
fn git_is_kept_from_those_whose_reading_or_commands_are_limited() {
    let cases = [
        "tools: []",
        "tools: Read, Grep",
        "tools: Bash",
        "tools: Read, Bash(git diff:*)",
        "tools: Read(src/**), Bash",
        "tools: Read(src/**), git",
        "disallowedTools: git",
        "git: false",
        "permission: {bash: {'*': deny, 'git status': allow}}",
        "disallowedTools: Bash",
        "disallowedTools: Grep",
        "disallowedTools: Read(.env)",
        "disallowedTools: Bash(git:*)",
        "disallowedTools: Bash(npm test, git log:*)",
        "disallowedTools: 'Bash:git'",
        "tools: {read: false}",
        "permission: ask",
        "permission: {read: ask}",
        "permission: {read: {'*': allow, '*.env': deny}}",
        "permission: {bash: {'*': allow, 'git *': deny}}",
        "permission: {bash: {'*': deny, ls: allow}}",
        "permissions: {deny: ['Bash(git diff *)']}\ntools: git",
    ];
    for fields in cases {
        assert!(!agent(fields).rights.allowed.contains("git"), "{fields}");
    }
}

#[test]
fn git_is_asked_for_where_its_commands_are() {
    for fields in [
        "permissions: {ask: ['Bash(git:*)']}",
        "permission: {bash: {'git *': ask, '*': allow}}",
    ] {
        assert!(!agent(fields).rights.unasked.contains("git"), "{fields}");
    }
}

#[test]
fn only_qwen_codes_plan_mode_is_read_only() {
    assert!(agent("approvalMode: plan").restrictions().is_read_only());
    assert!(!agent("approvalMode: yolo").restrictions().is_read_only());
}

#[test]
fn factorys_categories_are_not_its_tools_of_the_same_name() {
    let origin = Origin::imported("a").dialect(Dialect::Factory);
    for (list, expected) in [
        ("Read-Only", "read glob grep"),
        ("[read-only, edit]", "read write edit glob grep"),
        ("[Edit, Execute]", "edit bash"),
    ] {
        let reading = Reading::of(&format!("---\ntools: {list}\n---\n"), origin);
        assert_eq!(tools(&reading.definition.unwrap()), expected);
    }
}
