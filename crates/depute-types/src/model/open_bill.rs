//! Reports the cost of an attempt that ends without a reply.

use crate::{Bill, Progress, Request};

/// The bill of an attempt that is under way. Dropped before the attempt is [answered](Self::answered), it reports
/// [`Progress::Unanswered`], so the attempt counts whether it fails or is abandoned.
pub struct OpenBill<'a> {
    progress: &'a (dyn Fn(Progress<'_>) + Send + Sync),
    bill: Bill,
}

impl<'a> OpenBill<'a> {
    /// An empty bill for an attempt at `request`.
    pub fn new(request: &Request<'a>) -> Self {
        Self {
            progress: request.progress,
            bill: Bill::default(),
        }
    }

    /// Replaces the bill with all that the provider has reported so far.
    pub fn update(&mut self, bill: Bill) {
        self.bill = bill;
    }

    /// Closes the bill without reporting it, since the reply carries its own usage.
    pub fn answered(mut self) {
        self.bill = Bill::default();
    }
}

impl Drop for OpenBill<'_> {
    fn drop(&mut self) {
        if self.bill != Bill::default() {
            (self.progress)(Progress::Unanswered(self.bill));
        }
    }
}
