//! Where a server's sign-in is kept.

use std::io;

use serde_json::Value;

/// Keeps one server's sign-in, which holds tokens. It is called on threads that may block.
pub trait SignInStore: Send + Sync {
    /// Returns the sign-in that was last saved.
    fn load(&self) -> io::Result<Option<Value>>;

    /// Replaces the saved sign-in.
    fn save(&self, sign_in: Value) -> io::Result<()>;

    /// Waits until no other process is renewing the tokens, and returns a guard that keeps them waiting. A
    /// service may take a second use of one refresh token for theft.
    fn renewing(&self) -> io::Result<Box<dyn Send>> {
        Ok(Box::new(()))
    }
}
