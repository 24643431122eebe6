//! What is read, and what is refused, before a script runs.

use depute_testkit::assert_has;
use depute_types::ScriptEngine;
use depute_workflow::QuickJs;

use crate::{META, script};

#[test]
fn meta_is_read_however_it_is_written() {
    for text in [
        "export const meta={name:\"scan\",description:\"Finds {bugs}\"};return 1",
        "// one\r\n/* export } */\r\nexport const meta = {\r\n  name: 'scan', // }\r\n  description: `Finds {bugs}`,\r\n}\r\nreturn 1",
        "export const meta = { 'name': 'sc' + 'an', description: 'Finds \\u007bbugs}', phases: [{ title: 'A' }], version: -1.5, beta: true }",
    ] {
        let meta = QuickJs.check(text).unwrap();
        assert_eq!((&*meta.name, &*meta.description), ("scan", "Finds {bugs}"));
    }
}

#[test]
fn a_faulty_meta_is_named_with_its_line() {
    for (text, cause, line) in [
        ("", "must start with", 1),
        (
            "\nconst a = 1;\nexport const meta = {}",
            "must start with",
            2,
        ),
        ("export const meta = {\n name: NAME }", "not `NAME`", 2),
        ("export const meta = {\n name: f() }", "not `f`", 2),
        ("export const meta = {\n name: `${1}` }", "not `${`", 2),
        ("export const meta = {\n ...other }", "not `.`", 2),
        ("export const meta = {\n name: “a” }", "straight quotes", 2),
        ("export const meta = {\n name: 'a }\n", "never closed", 2),
        ("export const meta = {\n name: 'a'", "never closed", 2),
        (
            "\nexport const meta = {\n name: 'a'\n description: 'b' }",
            "SyntaxError",
            4,
        ),
        ("\nexport const meta = { name: 'a' }", "no `description`", 2),
        (
            "export const meta = { name: 1, description: 'b' }",
            "no `name`",
            1,
        ),
    ] {
        let error = QuickJs.check(text).unwrap_err();
        assert_has!(error.message, cause);
        assert_eq!(error.line, Some(line), "{text}");
    }
}

#[test]
fn a_faulty_body_is_refused_with_its_line() {
    for (body, cause) in [
        ("const a = ;", "SyntaxError"),
        ("if (a) {", "SyntaxError"),
        ("const a: number = 1;", "SyntaxError"),
        ("with (a) {}", "SyntaxError"),
        ("import fs from 'fs';", "`import` can't be used"),
        ("await import('fs');", "`import` can't be used"),
        ("eval('1');", "`eval` can't be used"),
        ("log(`at ${Date.now()}`);", "`Date.now()` can't be used"),
        ("const a = new Date();", "`new Date()` can't be used"),
        ("if (false) Math.random();", "`Math.random()` can't be used"),
    ] {
        let error = QuickJs
            .check(&script(&format!("log('Date.now()');\n{body}")))
            .unwrap_err();
        assert_has!(error.message, cause);
        assert_eq!(error.line, Some(3), "{body}");
    }
}

#[test]
fn what_is_refused_as_code_may_stand_in_a_text() {
    let body =
        "// Date.now()\nawait agent(`Find eval( and\nMath.random()`, { label: 'new Date()' });
        /import(s)/.test(retrieval(1).eval(2)); new Date(0);";
    QuickJs.check(&script(body)).unwrap();
}

#[test]
fn a_check_runs_nothing() {
    QuickJs
        .check(&script("}); while (true) {} (async function () {"))
        .unwrap();
}

#[test]
fn a_script_that_is_too_large_or_too_deep_is_refused() {
    let at_limit = script(&" ".repeat((512 << 10) - META.len()));
    QuickJs.check(&at_limit).unwrap();
    assert_has!(QuickJs.check(&(at_limit + " ")).unwrap_err(), "512 KiB");
    assert_has!(
        QuickJs.check(&script(&"(".repeat(200_000))).unwrap_err(),
        "Error"
    );
}
