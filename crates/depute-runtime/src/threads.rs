//! The way off the async threads.

/// Runs `work` on a thread that may block. Shared with the front ends, and no part of the API.
#[doc(hidden)]
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| error.try_into_panic())
    {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // Tokio is shutting down, and drops the caller next.
        Err(Err(_)) => std::future::pending().await,
    }
}
