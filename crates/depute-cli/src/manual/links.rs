//! Each link within the manual must lead to a file, and to a heading that the file has.

use std::fs;

use pulldown_cmark::{Event, Options, Parser, Tag};

use super::pages;

/// The anchor that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let is_kept = |c: &char| c.is_alphanumeric() || matches!(c, ' ' | '-' | '_');
    let kept: String = heading.trim().chars().filter(is_kept).collect();
    kept.to_lowercase().replace(' ', "-")
}

fn has_heading(page: &str, wanted: &str) -> bool {
    let mut headings = page.lines().filter(|line| line.starts_with('#'));
    headings.any(|heading| anchor(heading.trim_start_matches('#')) == wanted)
}

#[test]
fn every_link_of_the_manual_leads_somewhere() {
    let mut broken = Vec::new();
    for (path, text) in pages::all() {
        for event in Parser::new_ext(&text, Options::ENABLE_TABLES) {
            let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event
            else {
                continue;
            };
            let (file, heading) = dest_url.split_once('#').unwrap_or((&dest_url, ""));
            let target = match file {
                "" => path.clone(),
                file => path.with_file_name(file),
            };
            let is_sound = match heading {
                "" => target.exists(),
                heading => fs::read_to_string(target).is_ok_and(|page| has_heading(&page, heading)),
            };
            if !is_sound && !dest_url.starts_with("https://") {
                broken.push(format!("{}: {dest_url}", path.file_name().unwrap()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
