use crate::{CaseResult, CaseStatus, Results};

fn escaped(text: &str) -> String {
    let letter = |letter: char| match letter {
        '&' | '<' | '>' | '"' | '\n' | '\t' => format!("&#{};", u32::from(letter)),
        // XML has no way to hold these.
        '\0'..' ' | '\u{fffe}' | '\u{ffff}' => char::REPLACEMENT_CHARACTER.into(),
        _ => letter.into(),
    };
    text.chars().map(letter).collect()
}

fn test_case(case: &CaseResult) -> String {
    let failures = Vec::from_iter(
        case.failures()
            .map(|it| format!("{}: {}", it.check, it.detail)),
    );
    let failure = (case.status != CaseStatus::Passed).then(|| {
        let first = escaped(failures.first().map_or("", String::as_str));
        format!(
            "<failure type=\"{}\" message=\"{first}\">{}</failure>",
            case.status,
            escaped(&failures.join("\n"))
        )
    });
    let (name, class) = (
        escaped(&case.name),
        escaped(case.model.as_deref().unwrap_or("depute")),
    );
    format!(
        "    <testcase name=\"{name}\" classname=\"{class}\" time=\"{:.3}\">{}</testcase>\n",
        case.seconds,
        failure.unwrap_or_default()
    )
}

impl Results {
    /// As JUnit's XML.
    pub fn junit(&self) -> String {
        let failures = self
            .cases
            .iter()
            .filter(|case| case.status != CaseStatus::Passed)
            .count();
        let (counts, cases) = (
            format!("tests=\"{}\" failures=\"{failures}\"", self.cases.len()),
            String::from_iter(self.cases.iter().map(test_case)),
        );
        format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {counts}>\n  <testsuite name=\"depute\" {counts}>\n{cases}  </testsuite>\n</testsuites>\n"
        )
    }
}
