//! Locking that survives a panic.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No code here leaves its data half changed across a panic, so a poisoned lock is still good.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
