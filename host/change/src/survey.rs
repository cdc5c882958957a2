//! The reads that planning and checking take, with the records that they leave.

use linesman_access::{Reader, TimerState};
use linesman_core::change::Expectation;
use linesman_core::{
    Collection, Coverage, Device, EvidenceId, Halt, Network, Operation, Outcome, Rejection, Request, Row,
};

pub(crate) struct Survey {
    pub reader: Reader,
    request: Request,
    pub evidence: Vec<EvidenceId>,
}

/// Why there is no plan.
#[derive(Debug)]
pub(crate) enum Obstacle {
    /// A read failed, which says nothing about the device.
    Unread(String),
    /// The device, as it was read, does not allow it.
    Impossible(String),
    Halt(Halt),
}

impl From<Halt> for Obstacle {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Plugin(_) => Self::Unread(halt.to_string()),
            _ => Self::Halt(halt),
        }
    }
}

/// Why some expectations cannot be said to hold.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Miss {
    Fails(String),
    Unread(String),
}

impl Survey {
    pub fn new(reader: Reader, request: Request) -> Self {
        Self { reader, request, evidence: Vec::new() }
    }

    /// All of an operation's rows.
    pub async fn rows(&mut self, device: &Device, operation: &Operation) -> Result<Vec<Row>, Obstacle> {
        whole(self.collect(&device.name, operation).await?)
    }

    /// The same, where a device that rejects the command, and not for want of privilege, is taken not to run the feature.
    pub async fn rows_if_any(&mut self, device: &Device, operation: &Operation) -> Result<Vec<Row>, Obstacle> {
        let collection = self.collect(&device.name, operation).await?;
        let checks = &collection.checks;
        let lacks_it = !checks.is_empty()
            && checks
                .iter()
                .all(|check| check.outcome == Outcome::Rejected && check.rejection() != Some(Rejection::Denied));
        if lacks_it { Ok(Vec::new()) } else { whole(collection) }
    }

    pub async fn gives_rows(&self, device: &str, operation: &str) -> Result<bool, Halt> {
        Ok(self.reader.platform(device).await?.parsed_operations.iter().any(|name| name == operation))
    }

    pub async fn timer(&mut self, device: &Device) -> Result<TimerState, Halt> {
        let (state, evidence) = self.reader.timer(device, &self.request).await?;
        self.evidence.extend(evidence);
        Ok(state)
    }

    /// For each list, the first of its expectations that does not hold. Each operation is read once for them all.
    pub async fn judge<const N: usize>(&mut self, lists: [&[Expectation]; N]) -> Result<[Option<Miss>; N], Halt> {
        let mut read: Vec<Collection> = Vec::new();
        let mut misses = [const { None }; N];
        for (list, miss) in lists.into_iter().zip(&mut misses) {
            for expectation in list {
                let Expectation { device, operation, .. } = expectation;
                let known = read.iter().position(|it| it.device == *device && it.operation == *operation);
                if known.is_none() {
                    read.push(self.collect(device, operation).await?);
                }
                let collection = &read[known.unwrap_or(read.len() - 1)];
                *miss = match expectation.holds_in(collection) {
                    Ok(true) => continue,
                    Ok(false) => {
                        Some(Miss::Fails(format!("`{expectation}` found {}", expectation.found_in(collection))))
                    }
                    Err(why) => Some(Miss::Unread(format!("`{expectation}` could not be checked: {why}"))),
                };
                break;
            }
        }
        Ok(misses)
    }

    async fn collect(&mut self, device: &str, operation: &Operation) -> Result<Collection, Halt> {
        let collection = self.reader.collect(device, operation, &self.request).await?;
        self.evidence.extend(collection.checks.iter().map(|check| check.evidence));
        Ok(collection)
    }
}

fn whole(Collection { device, operation, coverage, rows, .. }: Collection) -> Result<Vec<Row>, Obstacle> {
    match coverage {
        Coverage::Complete => Ok(rows.into_iter().map(|cited| cited.row).collect()),
        Coverage::Unsupported(why) => Err(Obstacle::Impossible(format!("`{operation}` cannot be read: {why}"))),
        Coverage::Partial(why) | Coverage::Unparsed(why) | Coverage::Failed(why) => {
            Err(Obstacle::Unread(format!("could not read `{operation}` on {device}: {why}")))
        }
    }
}

impl Miss {
    pub fn why(self) -> String {
        let (Self::Fails(why) | Self::Unread(why)) = self;
        why
    }
}
