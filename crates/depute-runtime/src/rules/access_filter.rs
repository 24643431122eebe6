//! Answers a running tool's questions about the files and hosts that the rules keep from its call.

use std::sync::{Arc, OnceLock};

use camino::{Utf8Path, Utf8PathBuf};
use depute_policy::{GrantRule, Ruling};
use depute_sandbox::real_path;
use depute_types::{AccessFilter, HostAccess, Subject, ToolSpec, Verdict};

use super::{judge::Judge, withheld::Withheld};

/// What is needed to judge a further host within a call, as after a redirect.
pub(crate) struct WebAccess {
    pub(crate) tool: Arc<ToolSpec>,
    pub(crate) ask_rule: Option<GrantRule>,
    /// The hosts that a person has approved for this run.
    pub(crate) approved_hosts: Vec<String>,
}

/// What a person said yes to.
struct Approval {
    ruling: Ruling,
    subjects: Vec<Subject>,
}

pub(crate) struct CallFilter {
    judge: Arc<Judge>,
    /// Only a web tool has it.
    web: Option<WebAccess>,
    approval: Option<Approval>,
    /// Looked up once for the whole call.
    withheld: OnceLock<Arc<Withheld>>,
}

impl CallFilter {
    pub(crate) fn new(judge: Arc<Judge>, web: Option<WebAccess>) -> Self {
        Self {
            judge,
            web,
            approval: None,
            withheld: OnceLock::new(),
        }
    }

    /// The filter of a call on these subjects that a person approved, when `ruling` had them asked.
    pub(crate) fn with_approval(self, ruling: Ruling, subjects: Vec<Subject>) -> Self {
        Self {
            approval: Some(Approval { ruling, subjects }),
            ..self
        }
    }

    fn names(&self, path: &Utf8Path) -> Vec<Utf8PathBuf> {
        let withheld = self.withheld.get_or_init(|| self.judge.withheld_lately());
        self.judge.names_among(withheld, path)
    }

    /// A yes covers the rule that was asked about and the file that the call names, but no other rule's files.
    fn is_approved(&self, ruling: &Ruling, path: &Utf8Path) -> bool {
        let Some(approval) = &self.approval else {
            return false;
        };
        let is_this_file = |subject: &Subject| match subject {
            Subject::Read(named) => real_path(&self.judge.project.join(named)) == real_path(path),
            _ => false,
        };
        ruling.verdict == Verdict::Ask
            && (approval.ruling.rule == ruling.rule || approval.subjects.iter().any(is_this_file))
    }
}

impl AccessFilter for CallFilter {
    fn withholds(&self, path: &Utf8Path) -> Option<String> {
        let ruling = self
            .judge
            .rules
            .withholding(&self.names(path), false, true)?;
        (!self.is_approved(&ruling, path)).then_some(ruling.reason)
    }

    fn locks(&self, path: &Utf8Path) -> Option<String> {
        Some(self.judge.rules.locking(&self.names(path))?.reason)
    }

    fn withheld(&self) -> Vec<Utf8PathBuf> {
        // This searches each time, since a background command asks again as long as it runs.
        let withheld = self.judge.withheld_now();
        self.withheld.get_or_init(|| withheld.clone());
        self.judge.places_to_hide(&withheld)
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

    fn access(&self, host: &str, port: u16) -> HostAccess {
        let Some(web) = &self.web else {
            return HostAccess::Closed("this tool is not for the web".into());
        };
        let subjects = [Subject::Host(host.into(), port)];
        let ruling = self.judge.by_rules(&web.tool, &subjects, web.ask_rule);
        let was_approved_now = self
            .approval
            .as_ref()
            .is_some_and(|approval| approval.subjects == subjects);
        let was_approved_earlier = ruling.is_asked_by_default
            && web.approved_hosts.iter().any(|approved| approved == host);
        match ruling.verdict {
            Verdict::Deny => HostAccess::Closed(ruling.reason),
            Verdict::Ask if !was_approved_now && !was_approved_earlier => {
                HostAccess::Closed("that needs approval; to ask for it, fetch that address".into())
            }
            _ if self.judge.rules.names_host(host, port) => HostAccess::Named,
            _ => HostAccess::Public,
        }
    }
}
