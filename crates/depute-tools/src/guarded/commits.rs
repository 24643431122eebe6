//! Notes what agents' commits do to control files, since a later run would otherwise take those
//! commits for the user's history. A commit can't be put back, so the user is warned of it too.

use camino::Utf8PathBuf;
use depute_types::ToolContext;

use super::{
    baseline::Baseline, history::History, planted::Planted, survey::Survey, tree::Detail,
    warnings::warn_of_commits,
};
use crate::workspace::Workspace;

impl Workspace {
    /// Notes as planted the versions of control files that commands have committed, unless the
    /// baseline has accepted them. It warns of each that is new to the user, once.
    pub(super) fn note_commits(&self, baseline: &mut Baseline, caller: &ToolContext) {
        if !baseline.history.has_moved_since(baseline.latest_command) {
            return;
        }
        let places_for = |paths: &[Utf8PathBuf]| self.with_nested_places(&baseline.survey, paths);
        let mut to_report = Vec::new();
        for version in baseline.history.new_versions(places_for) {
            if baseline.is_accepted(&version) {
                continue;
            }
            baseline
                .planted
                .add_version(&version.path, version.bytes.as_deref());
            if !baseline.is_familiar(&version)
                && baseline.reported_commits.insert(version.committed.clone())
            {
                to_report.push(version);
            }
        }
        warn_of_commits(&to_report, &baseline.history, caller);
    }

    /// Runs `import`, which brings an agent's commits into the repository, and notes as planted
    /// their versions of control files.
    pub(crate) fn importing_commits<T>(&self, import: impl FnOnce() -> T) -> T {
        let history = History::current(&self.git(), self.sandbox.base());
        let outcome = import();
        let places_for = |paths: &[Utf8PathBuf]| {
            let survey = self.survey(&self.places_for_writes(paths), Detail::Links);
            self.with_nested_places(&survey, paths)
        };
        let mut planted = Planted::load(self.guarded.planted.as_deref());
        for version in history.new_versions(places_for) {
            planted.add_version(&version.path, version.bytes.as_deref());
        }
        outcome
    }

    /// A survey's places, and those of subfolders that these committed paths would make.
    fn with_nested_places(&self, survey: &Survey, paths: &[Utf8PathBuf]) -> Vec<Utf8PathBuf> {
        let mut places: Vec<_> = survey.utf8_places().map(Utf8PathBuf::from).collect();
        places.extend(
            self.nested_places_along(paths)
                .iter()
                .map(|place| place.path()),
        );
        places
    }
}
