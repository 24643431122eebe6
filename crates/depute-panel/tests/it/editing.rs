//! The cards and the editor.

use depute_testkit::{World, assert_has};
use serde_json::json;

use crate::{Served, browser::Browser};

const TEXT: &str = "document.querySelector('#text').value";
/// The drawn lines are the text, and it needs no more room than they do.
const IS_DRAWN: &str = r"(it => [...document.querySelector('#lines').children].map(line => line.textContent).join('\n') == it.value
    && it.scrollHeight <= it.clientHeight + 1)(document.querySelector('#text'))";

#[test]
fn the_filter_searches_what_an_agent_is_and_a_card_says_what_it_lacks() {
    let world = World::new().with_env("DEPUTE_MODEL", "ollama/small");
    world.write(
        ".bricks/agents/checker.md",
        "---\nname: 査読\ndescription: コードをレビューする\ntools: Read, mcp__github\nskills: [gone]\n---\n",
    );
    world.write(".bricks/agents/lost.md", "--\nname: found\n---\nBody");
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    assert_has!(
        page.text(),
        "Goes without the server github",
        "depute servers import",
        "the skill gone"
    );
    page.look("unmet");
    for (words, shown) in [
        ("delete", json!([])),
        ("ﾚﾋﾞｭｰ", json!(["査読"])),
        ("ＣＨＥＣＫＥＲ.md", json!(["査読"])),
    ] {
        page.fill("#filter", words);
        assert_eq!(
            page.eval(
                "[...document.querySelectorAll('.card:not([hidden])')].map(it => it.dataset.name)"
            ),
            shown,
            "{words}"
        );
    }
    page.click("Edit lost");
    page.sees("starts with a line of ---");
    page.fill("#text", "---\nname: found\n---\nBody");
    page.click("Save");
    page.sees("Saved");
    page.click("Back");
    page.click("Try found");
}

#[test]
fn keys_and_values_are_completed_and_the_browser_can_undo_that() {
    let world = World::new().with_env("ANTHROPIC_API_KEY", World::KEY);
    world.write(
        ".bricks/skills/release/SKILL.md",
        "---\nname: release\ndescription: Cuts a release.\n---\n",
    );
    world.settings("[mcp.tracker]\ncommand = 'true'\n[permissions]\ndeny = ['bash(git push *)']");
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.click("Skills and rules");
    page.sees("Sandbox");
    assert_has!(
        page.text(),
        "Cuts a release.",
        "tracker",
        "bash(git push *)",
        "confined by"
    );
    page.look("reach");
    page.click("Sub-Agents");
    page.click("New Agent");
    let cases = [
        ("thin", "thinking_level: "),
        ("thinking_level: me", "thinking_level: medium"),
        ("tools: [grep, write", "tools: [grep, write_file"),
        ("tools:\n  - ba", "- bash"),
        ("model: haiku-5", "model: anthropic/claude-haiku-5-5"),
        ("skills: re", "skills: release"),
        ("mcpServers: [t", "mcpServers: [tracker"),
    ];
    for (typed, completed) in cases {
        let (start, last) = typed.split_at(typed.len() - 1);
        page.fill("#text", &format!("---\nname: a\n{start}"));
        page.write(last);
        page.press("Tab");
        assert!(
            page.eval(TEXT).as_str().unwrap().ends_with(completed),
            "{typed}: {}",
            page.eval(TEXT)
        );
    }
    page.eval("document.execCommand('undo')");
    assert!(!page.eval(TEXT).as_str().unwrap().ends_with("tracker"));

    page.fill("#text", "---\nname: a\ntools: [grep");
    page.write("]");
    assert_eq!(
        page.eval("document.querySelector('#completions').hidden"),
        true
    );

    page.fill("#text", "---\nname: a\nmodel: ");
    page.press_with(" ", json!({"modifiers": 2}));
    page.press("ArrowDown");
    page.look("completion");
    page.press("Enter");
    assert_has!(page.eval(TEXT), "model: anthropic/");
}

#[test]
fn a_long_agent_is_drawn_a_line_at_a_time_and_a_diagnostic_leads_to_its_text() {
    let world = World::new();
    let body = "## 手順\n- Read `it` and **say** so, in a line so long that it has to wrap even where the window is a wide one.\n".repeat(1000);
    world.write(
        ".bricks/agents/a.md",
        format!("---\nname: a\ndescription: 見る\nmodel：opus\nmodle: x\n---\n{body}"),
    );
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.click("Edit a");
    page.sees("full-width");
    page.look("marked");
    assert_eq!(
        page.eval("[...document.querySelectorAll('.marked')].map(it => it.textContent)"),
        json!(["model：opus", "modle"])
    );
    assert_eq!(
        page.eval("document.querySelectorAll('.t-key').length"),
        1003
    );

    page.eval("window.before = new Set(document.querySelector('#lines').children), (it => (it.focus(), it.selectionStart = it.value.length))(document.querySelector('#text'))");
    for composed in ["れ", "れびゅー"] {
        page.call(
            "Input.imeSetComposition",
            json!({"text": composed, "selectionStart": 1, "selectionEnd": 1}),
        );
        page.until(&format!(
            "{TEXT}.endsWith('\\n{composed}') && document.querySelector('.composing')"
        ));
    }
    page.write("レビュー");
    page.until(&format!(
        "{TEXT}.endsWith('.\\nレビュー') && {IS_DRAWN} && !document.querySelector('.composing')"
    ));
    assert_eq!(
        page.eval(
            "[...document.querySelector('#lines').children].filter(it => !before.has(it)).length"
        ),
        1
    );

    page.until("document.querySelector('#frame').scrollTop > 10000 && document.querySelector('#lines > :last-child').dataset.number == 2007");
    page.click("Line 4");
    assert_eq!(
        page.eval("[getSelection().toString(), document.querySelector('#frame').scrollTop]"),
        json!(["model：opus", 0])
    );
}

#[test]
fn the_keyboard_alone_writes_and_deletes_an_agent() {
    let world = World::new();
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    let mut activate = |name, then| {
        page.tab_to(name);
        page.press("Enter");
        page.sees(then);
    };
    activate("New Agent", "Frontmatter");
    activate("Save", "Saved");
    activate("Back", "Try it");
    activate("Delete my-agent", "Click again");
    page.until("!document.activeElement.ariaDisabled");
    page.press("Enter");
    page.sees("no agents of its own");
}

#[test]
fn an_exact_match_wins_and_what_is_present_is_not_offered() {
    let world = World::new();
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.click("New Agent");
    page.fill("#text", "---\nname: a\nthinking_level: hig");
    page.write("h");
    page.press("Tab");
    assert_eq!(page.eval(TEXT), "---\nname: a\nthinking_level: high");

    let offered =
        "[...document.querySelectorAll('#completions:not([hidden]) li')].map(it => it.textContent)";
    // The caret is at the bar, and what is present lies on both sides of it.
    for (text, wanted, unwanted) in [
        (
            "name: a\n|\ntools: [grep]",
            "model: ",
            ["name: ", "tools: "],
        ),
        ("tools: [grep, |, glob]", "bash", ["grep", "glob"]),
        (
            "tools:\n  - grep\n  - |\n  - glob\nskills: [bash]",
            "bash",
            ["grep", "glob"],
        ),
    ] {
        let text = format!("---\n{text}\n---\n");
        let caret = text.find('|').unwrap();
        page.fill("#text", &text.replace('|', ""));
        page.eval(&format!(
            "document.querySelector('#text').setSelectionRange({caret}, {caret})"
        ));
        page.press_with(" ", json!({"modifiers": 2}));
        let words = page.eval(offered);
        let words = words.as_array().unwrap();
        assert!(words.contains(&json!(wanted)), "{text}: {words:?}");
        assert!(
            unwanted.iter().all(|word| !words.contains(&json!(word))),
            "{text}: {words:?}"
        );
    }
}

#[test]
fn a_typo_is_blamed_on_its_own_line() {
    let world = World::new();
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.click("New Agent");
    for (fields, line, fix) in [
        (
            "description When to use it",
            "Line 3",
            "description: When to use it",
        ),
        ("tools:\n  - glob\n  -grep", "Line 5", "- grep"),
    ] {
        page.fill("#text", &format!("---\nname: a\n{fields}\n---\n"));
        page.sees(&format!("write {fix}"));
        assert_eq!(
            page.eval("document.querySelector('#preview .bad .line').textContent"),
            line
        );
    }
}

#[test]
fn delete_stays_in_place_for_its_second_click() {
    let world = World::new();
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    for (language, width) in [("English", 1920), ("日本語", 1920), ("日本語", 390)] {
        let file = world.agent("a", "");
        page.click(language);
        page.until(&format!(
            "document.querySelector('[aria-pressed=true]').textContent == '{language}'"
        ));
        page.resize(width);
        page.until(
            "(it => it && (it.scrollIntoView(), true))(document.querySelector('.card .danger'))",
        );
        let place = "(it => [it.x, it.y, it.width, it.height])(document.querySelector('.card .danger').getBoundingClientRect())";
        let before = page.eval(place);
        let click_there = |page: &mut Browser| {
            let [x, y] = [0, 1].map(|axis| before[axis].as_f64().unwrap() + 5.0);
            for kind in ["mousePressed", "mouseReleased"] {
                page.call(
                    "Input.dispatchMouseEvent",
                    json!({"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1}),
                );
            }
        };
        click_there(&mut page);
        page.until("document.querySelector('.armed button:not([aria-disabled])')");
        assert_eq!(page.eval(place), before, "{language} at {width}");
        click_there(&mut page);
        page.until("!document.querySelector('.card .danger')");
        assert!(!file.exists());
    }
}

#[test]
fn a_refused_save_brings_its_conflict_into_view() {
    let world = World::new();
    let (file, panel) = (world.agent("a", ""), Served::new(&world));
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.resize(390);
    page.click("Edit a");
    page.fill("#text", "---\nname: a\n---\nMine");
    world.write(file.as_str(), "---\nname: a\n---\nTheirs");
    page.sees("Changed on disk");
    page.until("(scrollTo(0, 10000), scrollY > 300)");
    page.call(
        "Input.dispatchKeyEvent",
        json!({"type": "keyDown", "key": "s", "modifiers": 2}),
    );
    page.until("(it => it && it.top >= 0 && it.bottom < innerHeight)(document.querySelector('.conflict h2')?.getBoundingClientRect())");
}

#[test]
fn a_card_and_a_plan_say_what_an_agent_really_gets() {
    let world = World::new().with_env("DEPUTE_MODEL", "ollama/small");
    world.agent(
        "tester",
        "model: opus\ntools: Read, Bash(npm test:*), Bash(make lint)",
    );
    world.settings("[permissions]\nallow = ['bash(make lint)']");
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.until("document.querySelector('[data-name=tester]').textContent.includes('has no model like opus')");
    page.click("Edit tester");
    page.sees("Tools that it doesn't have");
    let rows = page.eval("[...document.querySelectorAll('#preview > table tr')].map(it => it.textContent.toLowerCase()).join('\\n')");
    assert_has!(
        rows,
        "bash(npm test:*)needs approval",
        "bash(make lint)allowthe agent's file"
    );
    assert!(!rows.to_string().contains("absent"), "{rows}");
}

#[test]
fn a_deleted_global_agent_is_saved_anew_in_its_own_scope() {
    let world = World::new();
    let (file, panel) = (world.global_agent("mine", ""), Served::new(&world));
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.click("Edit mine");
    page.fill("#text", "---\nname: mine\n---\nTyped");
    std::fs::remove_file(&file).unwrap();
    page.sees("gone from disk");
    page.click("Save");
    page.click("Save as a new agent");
    page.until("document.querySelector('#saved').textContent == 'Saved'");
    assert!(world.read(file.as_str()).ends_with("Typed") && !world.path(".bricks/agents").exists());
}

#[test]
fn the_filter_puts_matches_by_name_first() {
    let world = World::new();
    for number in 0..300 {
        world.agent(&format!("agent-{number}"), "description: Knows git.");
    }
    world.agent("digit-counter", "");
    world.agent("git-workflow-manager", "");
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.fill("#filter", "git");
    let on_screen = "[...document.querySelectorAll('.card:not([hidden])')]
        .sort((a, b) => a.offsetTop - b.offsetTop || a.offsetLeft - b.offsetLeft).slice(0, 3).map(it => it.dataset.name)";
    assert_eq!(
        page.eval(on_screen),
        json!(["git-workflow-manager", "digit-counter", "agent-0"])
    );
}
