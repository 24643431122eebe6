//! Gathers the searches for secrets that follow the calls of many agents, so that they share one look at the disk.

use std::sync::Arc;

use camino::Utf8PathBuf;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::threads::blocking;

/// What one piece of work has named or printed.
#[derive(Debug)]
pub(super) struct Mentions {
    pub(super) text: String,
    /// The file that the work was about.
    pub(super) path: Option<Utf8PathBuf>,
    /// Where relative paths start.
    pub(super) folder: Utf8PathBuf,
}

#[derive(Debug, Default)]
pub(super) struct Batches {
    /// The batch whose search has not begun, so that it still takes members.
    open: Mutex<Arc<Batch>>,
}

#[derive(Debug, Default)]
struct Batch {
    members: Mutex<Vec<Mentions>>,
    searched: OnceCell<()>,
}

impl Batches {
    /// Returns once a `search` that began after this call has covered `mentions`.
    ///
    /// The first member of a batch runs it for all. If that member is dropped, another starts it again.
    pub(super) async fn join(
        &self,
        mentions: Mentions,
        search: impl FnOnce(&[Mentions]) + Send + 'static,
    ) {
        let batch = {
            let open = self.open.lock();
            open.members.lock().push(mentions);
            open.clone()
        };
        let lead = async || {
            // The other agents that are ready join meanwhile.
            tokio::task::yield_now().await;
            self.close(&batch);
            let batch = batch.clone();
            blocking(move || search(&batch.members.lock())).await;
        };
        batch.searched.get_or_init(lead).await;
    }

    fn close(&self, batch: &Arc<Batch>) {
        let mut open = self.open.lock();
        if Arc::ptr_eq(&open, batch) {
            *open = Arc::default();
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    type Searches = Arc<Mutex<Vec<Vec<String>>>>;

    async fn join(batches: &Batches, text: &str, searches: &Searches) {
        let mentions = Mentions {
            text: text.into(),
            path: None,
            folder: Utf8PathBuf::new(),
        };
        let searches = searches.clone();
        let search = move |members: &[Mentions]| {
            let texts = members.iter().map(|member| member.text.clone());
            searches.lock().push(texts.collect());
        };
        batches.join(mentions, search).await;
    }

    #[tokio::test]
    async fn those_who_come_together_share_a_search_and_a_later_one_gets_its_own() {
        let batches = Batches::default();
        let searches = Searches::default();
        tokio::join!(
            join(&batches, "a", &searches),
            join(&batches, "b", &searches)
        );
        join(&batches, "c", &searches).await;
        assert_eq!(*searches.lock(), [vec!["a", "b"], vec!["c"]]);
    }

    #[tokio::test]
    async fn a_member_is_searched_for_although_its_leader_is_dropped() {
        let batches = Batches::default();
        let searches = Searches::default();
        let mut leader = Box::pin(join(&batches, "a", &searches));
        let mut member = Box::pin(join(&batches, "b", &searches));
        assert!(leader.as_mut().now_or_never().is_none());
        assert!(member.as_mut().now_or_never().is_none());
        drop(leader);
        member.await;
        assert_eq!(*searches.lock(), [["a", "b"]]);
    }
}
