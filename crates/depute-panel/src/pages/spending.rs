//! Where the money went, as a chart.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use axum::response::Response;
use depute::{
    host::{Spending, SpendingBy, SpendingRow},
    text::{dollars, quantity},
};
use maud::{Markup, html};

use crate::{
    language::Language,
    layout::{self, Section},
    markup::{Page, notice, shown},
    place::{Place, name_of},
};

/// What the rows can stand for, each with its name in an address and its label. The first is the default.
const GROUPINGS: [(SpendingBy, &str, &str); 3] = [
    (SpendingBy::Day, "day", "spending.by_day"),
    (SpendingBy::Agent, "agent", "spending.by_agent"),
    (SpendingBy::Model, "model", "spending.by_model"),
];
/// How many days back the chart can go. The first is the default, and 0 is without limit.
const DAYS: [u32; 3] = [30, 7, 0];
const DAY: Duration = Duration::from_secs(86_400);

/// What the page's item, such as `agent-7`, asks for.
#[derive(Clone, Copy)]
struct Selection {
    /// An index into [`GROUPINGS`].
    grouping: usize,
    days: u32,
}

impl Selection {
    fn parse(item: &str) -> Self {
        let (name, days) = item.split_once('-').unwrap_or_default();
        Self {
            grouping: GROUPINGS
                .iter()
                .position(|(_, own, _)| *own == name)
                .unwrap_or(0),
            days: DAYS
                .into_iter()
                .find(|own| own.to_string() == days)
                .unwrap_or(DAYS[0]),
        }
    }

    fn item(self) -> String {
        format!("{}-{}", GROUPINGS[self.grouping].1, self.days)
    }

    fn since(self) -> SystemTime {
        match self.days {
            0 => UNIX_EPOCH,
            days => SystemTime::now() - DAY * days,
        }
    }
}

pub(crate) async fn show(place: Place) -> Response {
    place.serve(|place| Ok(page(place))).await
}

fn page(place: &Place) -> Page {
    let words = place.words;
    let project = place.project();
    let selection = Selection::parse(place.item());
    let by = GROUPINGS[selection.grouping].0;
    let spending = project
        .host()
        .spending(Some(project.root()), selection.since(), by);
    let title = words.word("nav.spending");
    let content = html! {
        header { div { h1 { (title) } p.hint { (words.say("spending.intro", &[&name_of(project)])) } } }
        (choices(place, selection))
        #spending data-live {
            @for error in &spending.unread { (notice("warn", words.say("spending.unread", &[error]))) }
            @if spending.rows.is_empty() {
                p.empty { (words.word("spending.none")) }
            } @else {
                (chart(words, &spending))
            }
        }
    };
    layout::page(place, Section::Spending, title, &content)
}

fn choices(place: &Place, current: Selection) -> Markup {
    let words = place.words;
    let link = |selection: Selection, label: &str| {
        let is_current = selection.item() == current.item();
        html! {
            a href=(place.link("/spending", Some(&selection.item()))) aria-current=[is_current.then_some("true")] { (label) }
        }
    };
    let days_label = |days: u32| match days {
        0 => words.word("spending.all_time").into(),
        days => words.text("spending.days", &[&days]),
    };
    html! {
        .row.choices {
            span.switch {
                @for (grouping, (.., label)) in GROUPINGS.iter().enumerate() {
                    (link(Selection { grouping, ..current }, words.word(label)))
                }
            }
            span.switch { @for days in DAYS { (link(Selection { days, ..current }, &days_label(days))) } }
        }
    }
}

fn chart(words: Language, spending: &Spending) -> Markup {
    // Local models have no price, and then tokens are all there is to compare.
    let has_prices = spending.rows.iter().any(|row| row.known_cost > 0.0);
    let amount = |row: &SpendingRow| match has_prices {
        true => row.known_cost,
        false => row.usage.tokens() as f64,
    };
    let largest = spending
        .rows
        .iter()
        .map(amount)
        .fold(f64::MIN_POSITIVE, f64::max);
    let total = spending.total_row(words.word("spending.total"));
    html! {
        p.total { (cost(words, &total)) }
        p.hint { (details(words, &total)) }
        @if !has_prices { p.hint { (words.word("spending.in_tokens")) } }
        table.chart {
            @for row in &spending.rows {
                tr {
                    th scope="row" { (shown(&row.name)) }
                    td.bar {
                        svg viewBox="0 0 100 1" preserveAspectRatio="none" aria-hidden="true" {
                            rect.work width=(format!("{:.1}", amount(row) / largest * 100.0)) height="1" {}
                        }
                    }
                    td.cost { (cost(words, row)) }
                    td.hint { (details(words, row)) }
                }
            }
        }
    }
}

fn cost(words: Language, row: &SpendingRow) -> String {
    match (row.lower_bound(), row.usage.cost_usd) {
        (Some(bound), _) => words.text("spending.at_least", &[&dollars(Some(bound))]),
        (None, Some(cost)) => dollars(Some(cost)),
        (None, None) => words.word("spending.no_price").into(),
    }
}

fn details(words: Language, row: &SpendingRow) -> String {
    let tokens = quantity(row.usage.tokens());
    let cached = row.usage.cached_percent().unwrap_or(0);
    words.text("spending.details", &[&row.runs, &tokens, &cached])
}
