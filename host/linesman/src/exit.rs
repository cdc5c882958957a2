//! Exit codes. 0: done. 1: it ran and something failed. 2: bad usage or configuration.

use std::fmt;
use std::process::ExitCode;

use linesman_core::device::UnknownDevice;
use linesman_core::text::printable;
use linesman_investigate::CaseError;
use linesman_lab::LabError;
use linesman_server::{AttachError, ClientError};
use linesman_site::{SecretError, SiteError};

use crate::output::{BAD, paint};

/// What a command returns.
pub type Exit = anyhow::Result<ExitCode>;

pub const DONE: Exit = Ok(ExitCode::SUCCESS);

pub fn done_if(all_went_well: bool) -> Exit {
    Ok(if all_went_well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// An error that exits 2.
pub fn usage(message: impl ToString) -> anyhow::Error {
    Usage(message.to_string()).into()
}

#[derive(Debug)]
struct Usage(String);

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

pub fn report(error: &anyhow::Error) -> ExitCode {
    // Whoever closed the pipe, such as `head`, has all that it wanted.
    if !error.is::<crate::output::Closed>() {
        note!("{} {}", paint(BAD, "error:"), printable(&format!("{error:#}")));
    }
    ExitCode::from(if error.chain().any(is_usage) { 2 } else { 1 })
}

fn is_usage(error: &(dyn std::error::Error + 'static)) -> bool {
    error.is::<Usage>()
        || error.is::<SiteError>()
        || error.is::<SecretError>()
        || error.is::<UnknownDevice>()
        || matches!(error.downcast_ref(), Some(CaseError::Invalid(_)))
        || matches!(error.downcast_ref(), Some(LabError::Usage(_)))
        || error.downcast_ref().is_some_and(linesman_platforms::Error::is_usage)
        || matches!(error.downcast_ref(), Some(ClientError::Usage(_)))
        || matches!(error.downcast_ref(), Some(linesman_fleet::FleetError::Invalid(_)))
        || matches!(error.downcast_ref(), Some(AttachError::Configuration(_)))
        || matches!(error.downcast_ref(), Some(ClientError::Problem(problem)) if problem.status == 400)
}
