//! Draws when each agent of a run worked and waited, on one axis.

use std::time::SystemTime;

use depute::{host::AgentView, types::Period};
use maud::{Markup, html};

/// Even the briefest work can be seen, as this percentage of the axis.
const MIN_WORK_WIDTH: f64 = 1.0;

/// The times at which any agent of a run was active. The pauses between its turns take no room.
pub(super) struct TimeAxis {
    /// In order, and without overlap.
    stretches: Vec<Stretch>,
}

struct Stretch {
    start: SystemTime,
    end: SystemTime,
    /// The seconds of all stretches before this one.
    offset: f64,
}

impl Stretch {
    /// The place of `moment` on the axis, in seconds.
    fn seconds_at(&self, moment: SystemTime) -> f64 {
        let within = moment.min(self.end).duration_since(self.start);
        self.offset + within.unwrap_or_default().as_secs_f64()
    }
}

impl TimeAxis {
    pub(super) fn of(agents: &[AgentView]) -> Self {
        let mut periods: Vec<_> = agents
            .iter()
            .flat_map(|agent| agent.periods.all())
            .collect();
        periods.sort_by_key(|period| period.start);
        let mut stretches: Vec<Stretch> = Vec::new();
        for period in periods {
            match stretches.last_mut() {
                Some(last) if period.start <= last.end => last.end = last.end.max(period.end),
                last => {
                    let offset = last.map_or(0.0, |last| last.seconds_at(last.end));
                    stretches.push(Stretch {
                        start: period.start,
                        end: period.end,
                        offset,
                    });
                }
            }
        }
        Self { stretches }
    }

    /// The place of `moment`, from 0 to 100.
    fn percent_at(&self, moment: SystemTime) -> f64 {
        let begun = self
            .stretches
            .partition_point(|stretch| stretch.start <= moment);
        let (Some(stretch), Some(last)) = (self.stretches[..begun].last(), self.stretches.last())
        else {
            return 0.0;
        };
        stretch.seconds_at(moment) / last.seconds_at(last.end).max(0.001) * 100.0
    }

    /// One agent's bar.
    pub(super) fn bar(&self, agent: &AgentView) -> Markup {
        let periods = agent.periods.all();
        let mut waits = String::new();
        let mut work = String::new();
        for (index, period) in periods.iter().enumerate() {
            // An agent is recorded just before it joins the queue, and has done no work by then.
            let leads_to_wait = periods
                .get(index + 1)
                .is_some_and(|next| next.wait.is_some());
            if period.wait.is_some() {
                waits.push_str(&self.rectangle(period, 0.0));
            } else if leads_to_wait {
                work.push_str(&self.rectangle(period, 0.0));
            } else {
                work.push_str(&self.rectangle(period, MIN_WORK_WIDTH));
            }
        }
        html! {
            svg viewBox="0 0 100 1" preserveAspectRatio="none" aria-hidden="true" {
                @if !waits.is_empty() { path.wait d=(waits) {} }
                path.work d=(work) {}
            }
        }
    }

    /// The SVG path of one period.
    fn rectangle(&self, period: &Period, min_width: f64) -> String {
        let left = self.percent_at(period.start).min(100.0 - min_width);
        let width = (self.percent_at(period.end) - left).max(min_width);
        format!("M{left:.1} 0h{width:.1}v1H{left:.1}z")
    }
}
