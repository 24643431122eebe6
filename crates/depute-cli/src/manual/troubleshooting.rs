//! The messages that the troubleshooting page is searched by must be ones that the code still has.

use std::fs;

use super::pages;

#[test]
fn each_message_of_the_troubleshooting_page_is_in_the_source() {
    let mut source = String::new();
    for entry in pages::root().join("crates").read_dir_utf8().unwrap() {
        for (_, text) in pages::files_in(&entry.unwrap().path().join("src"), "rs") {
            // A long string goes on in the next line, after a backslash.
            source.extend(text.split("\\\n").map(str::trim_start));
        }
    }
    let page = fs::read_to_string(pages::root().join("docs/troubleshooting.md")).unwrap();
    let messages: Vec<_> = page
        .lines()
        .filter_map(|line| line.strip_prefix("### "))
        .collect();
    assert!(messages.len() > 10);

    let is_gone = |message: &&str| message.split('…').any(|part| !source.contains(part.trim()));
    let gone: Vec<_> = messages.into_iter().filter(is_gone).collect();
    assert_eq!(gone, [""; 0]);
}
