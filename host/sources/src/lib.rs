//! Logs, metrics, intent, history and runbooks.
