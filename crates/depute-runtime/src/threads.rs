//! Moves blocking work off the async threads.

/// Runs `work` on a thread that may block, and gives its result. A panic in `work` continues in the caller.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // Tokio is shutting down, and drops the caller next.
        Err(_) => std::future::pending().await,
    }
}
