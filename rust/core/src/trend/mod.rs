//! A smooth surface that all clusters share.
