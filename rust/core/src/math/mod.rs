//! Vector kernels, special functions and small matrices.
