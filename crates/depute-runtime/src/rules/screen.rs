//! What the rules keep from one call, as its tool sees that.

use std::sync::{Arc, OnceLock};

use camino::{Utf8Path, Utf8PathBuf};
use depute_policy::{GrantRule, Ruling};
use depute_sandbox::real_path;
use depute_types::{HostAccess, Screen, Subject, ToolSpec, Verdict};

use super::{index::Withheld, judge::Judge};

/// What is needed to judge another host within a call.
pub(crate) struct WebCall {
    pub(crate) tool: Arc<ToolSpec>,
    pub(crate) asked: Option<GrantRule>,
    /// The hosts that a person has approved for this run.
    pub(crate) approved: Vec<String>,
}

pub(crate) struct CallScreen {
    web: Option<WebCall>,
    judge: Arc<Judge>,
    /// The question that a person answered, and what the call names.
    approved: Option<(Ruling, Vec<Subject>)>,
    withheld: OnceLock<Arc<Withheld>>,
}

impl CallScreen {
    pub(crate) fn new(
        judge: Arc<Judge>,
        approved: Option<(Ruling, Vec<Subject>)>,
        web: Option<WebCall>,
    ) -> Self {
        Self {
            web,
            judge,
            approved,
            withheld: OnceLock::new(),
        }
    }

    fn snapshot(&self) -> &Withheld {
        self.withheld.get_or_init(|| self.judge.withheld(false))
    }

    /// A yes covers the rule that was asked about and the file that was named, but no other rule's files.
    fn is_lifted(&self, ruling: &Ruling, path: &Utf8Path) -> bool {
        let Some((asked, subjects)) = self
            .approved
            .as_ref()
            .filter(|_| ruling.verdict == Verdict::Ask)
        else {
            return false;
        };
        let is_named = |subject: &Subject| matches!(subject, Subject::Read(named) if real_path(&self.judge.project.join(named)) == real_path(path));
        asked.rule == ruling.rule || subjects.iter().any(is_named)
    }
}

impl Screen for CallScreen {
    fn withholds(&self, path: &Utf8Path) -> Option<String> {
        let ruling = self.judge.rules.withholding(
            &self.judge.names_by(self.snapshot(), path),
            false,
            true,
        )?;
        (!self.is_lifted(&ruling, path)).then_some(ruling.reason)
    }

    fn locks(&self, path: &Utf8Path) -> Option<String> {
        Some(
            self.judge
                .rules
                .locking(&self.judge.names_by(self.snapshot(), path))?
                .reason,
        )
    }

    fn withheld(&self) -> Vec<Utf8PathBuf> {
        self.judge
            .places(self.withheld.get_or_init(|| self.judge.withheld(true)))
    }

    fn access(&self, host: &str, port: u16) -> HostAccess {
        let Some(web) = &self.web else {
            return HostAccess::Closed("this tool is not for the web".into());
        };
        let subjects = [Subject::Host(host.into(), port)];
        let ruling = self.judge.by_rules(&web.tool, &subjects, web.asked);
        let is_answered = self
            .approved
            .as_ref()
            .is_some_and(|(_, own)| *own == subjects)
            || (ruling.lacks_approval && web.approved.iter().any(|known| known == host));
        match ruling.verdict {
            Verdict::Deny => HostAccess::Closed(ruling.reason),
            Verdict::Ask if !is_answered => {
                HostAccess::Closed("that needs approval; to ask for it, fetch that address".into())
            }
            _ if self.judge.rules.names_host(host, port) => HostAccess::Named,
            _ => HostAccess::Public,
        }
    }

    fn withholds_any(&self) -> bool {
        self.judge.withholds_any()
    }

    fn withholds_name(&self, path: &Utf8Path) -> bool {
        self.judge
            .rules
            .withholding(&[path.to_owned()], false, false)
            .is_some()
    }
}
