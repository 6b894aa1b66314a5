//! The ways in which a computation can end without a result.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The specification or the arrays are not valid; the text says why.
    #[error("{0}")]
    Invalid(String),
    /// The caller asked to stop, through [`crate::Control`].
    #[error("interrupted")]
    Interrupted,
}

pub type Result<T> = std::result::Result<T, Error>;

/// Fails with [`Error::Invalid`] unless `condition` holds.
pub fn require(condition: bool, message: &str) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::Invalid(message.to_owned())) }
}
