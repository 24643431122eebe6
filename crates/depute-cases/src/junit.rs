//! Results in JUnit's XML format.

use crate::{CaseResult, CaseStatus, Results};

fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '&' | '<' | '>' | '"' | '\n' | '\t' => format!("&#{};", u32::from(c)),
        // XML has no way to hold these.
        '\0'..' ' | '\u{fffe}' | '\u{ffff}' => char::REPLACEMENT_CHARACTER.into(),
        _ => c.into(),
    };
    text.chars().map(escape).collect()
}

fn test_case(case: &CaseResult) -> String {
    let name = escaped(&case.name);
    let class = escaped(case.model.as_deref().unwrap_or("depute"));
    let attributes = format!(
        "name=\"{name}\" classname=\"{class}\" time=\"{:.3}\"",
        case.seconds
    );
    format!(
        "    <testcase {attributes}>{}</testcase>\n",
        failure_element(case)
    )
}

/// The `failure` element of a case, or nothing if it passed.
fn failure_element(case: &CaseResult) -> String {
    if case.status == CaseStatus::Passed {
        return String::new();
    }
    let lines: Vec<String> = case
        .failures()
        .map(|failure| format!("{}: {}", failure.check, failure.detail))
        .collect();
    let message = escaped(lines.first().map_or("", String::as_str));
    let body = escaped(&lines.join("\n"));
    format!(
        "<failure type=\"{}\" message=\"{message}\">{body}</failure>",
        case.status
    )
}

impl Results {
    /// The results as JUnit's XML.
    pub fn junit(&self) -> String {
        let failures = self
            .cases
            .iter()
            .filter(|case| case.status != CaseStatus::Passed)
            .count();
        let counts = format!("tests=\"{}\" failures=\"{failures}\"", self.cases.len());
        let cases = self.cases.iter().map(test_case).collect::<String>();
        format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {counts}>\n  <testsuite name=\"depute\" {counts}>\n{cases}  </testsuite>\n</testsuites>\n"
        )
    }
}
