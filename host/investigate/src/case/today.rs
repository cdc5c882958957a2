//! What all the cases of this UTC day have spent.

use std::sync::Mutex;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::archive::Archive;
use super::stored::Spent;
use crate::CaseError;
use crate::lock::lock;

pub(crate) struct Today {
    spent: Mutex<(Date, Spent)>,
    saving: tokio::sync::Mutex<()>,
}

impl Today {
    pub fn load(archive: &Archive) -> Result<Self, CaseError> {
        let day = utc_date();
        Ok(Self { spent: Mutex::new((day, archive.day(day)?)), saving: tokio::sync::Mutex::default() })
    }

    pub async fn save(&self, archive: &Archive) -> Result<(), CaseError> {
        let _turn = self.saving.lock().await;
        let (day, usage) = self.update(|_| {});
        archive.save_day(day, usage).await
    }

    pub fn update(&self, change: impl FnOnce(&mut Spent)) -> (Date, Spent) {
        let (mut spent, today) = (lock(&self.spent), utc_date());
        if spent.0 != today {
            *spent = (today, Spent::default());
        }
        change(&mut spent.1);
        *spent
    }
}

fn utc_date() -> Date {
    TimeZone::UTC.to_datetime(Timestamp::now()).date()
}
