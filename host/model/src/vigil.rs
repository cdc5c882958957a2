//! Waiting for a reply: tells a slow server from a dead one, and reports progress.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use crate::error::Failure;
use crate::{ErrorKind, estimate_tokens};

/// A server that answers nothing for this long is dead. A busy one answers a cheap route well within it.
pub(crate) const DEAD_AFTER: Duration = Duration::from_secs(30);
const ASK_EVERY: Duration = Duration::from_secs(3);

/// How far a call has come. It begins again when the call is retried.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    /// The server is alive, and has written nothing yet.
    Reading,
    /// An estimate of the tokens so far, reasoning and calls included.
    Writing { tokens: usize },
}

pub(crate) type Watch<'a> = &'a (dyn Fn(Progress) + Send + Sync);

pub(crate) struct Vigil<'a> {
    longest_silence: Duration,
    watch: Watch<'a>,
    signs: Mutex<Signs>,
}

#[derive(Clone, Copy)]
struct Signs {
    /// When the reply last grew. Keep-alives do not count, or a stuck server could hold a call for ever.
    grew: Instant,
    alive: Instant,
    tokens: usize,
}

impl<'a> Vigil<'a> {
    pub(crate) fn new(longest_silence: Duration, watch: Watch<'a>) -> Self {
        let now = Instant::now();
        Self { longest_silence, watch, signs: Mutex::new(Signs { grew: now, alive: now, tokens: 0 }) }
    }

    pub(crate) fn saw_life(&self) {
        self.signs().alive = Instant::now();
        let has_written = self.signs().tokens > 0;
        if !has_written {
            (self.watch)(Progress::Reading);
        }
    }

    pub(crate) fn saw_growth(&self) {
        let mut signs = self.signs();
        signs.grew = Instant::now();
        signs.alive = signs.grew;
    }

    pub(crate) fn saw_written(&self, text: &str) {
        self.saw_growth();
        self.signs().tokens += estimate_tokens(text).max(1);
        let tokens = self.signs().tokens;
        (self.watch)(Progress::Writing { tokens });
    }

    /// Ends when waiting is no longer worth it. `answers` asks the server whether it is there, if it can be asked.
    ///
    /// The failure is not retried, since that would hold the case, and the server's one slot, as long again.
    pub(crate) async fn give_up<F: Future<Output = bool>>(&self, answers: Option<impl Fn() -> F>) -> Failure {
        let message = match answers {
            None => self.until_silent().await,
            Some(answers) => tokio::select! {
                biased;
                message = self.until_dead() => message,
                message = self.until_silent() => message,
                never = self.keep_asking(answers) => match never {},
            },
        };
        Failure::lasting(ErrorKind::Unavailable, message)
    }

    async fn keep_asking<F: Future<Output = bool>>(&self, answers: impl Fn() -> F) -> std::convert::Infallible {
        loop {
            sleep(ASK_EVERY).await;
            let is_quiet = self.signs().alive.elapsed() >= ASK_EVERY;
            if is_quiet && answers().await {
                self.saw_life();
            }
        }
    }

    async fn until_dead(&self) -> String {
        self.until(|signs| signs.alive + DEAD_AFTER).await;
        format!("the server is dead or cut off: it has answered nothing for {DEAD_AFTER:?}; check that it runs")
    }

    async fn until_silent(&self) -> String {
        let limit = self.longest_silence;
        let signs = self.until(|signs| signs.grew + limit).await;
        match signs.alive > signs.grew && signs.alive.elapsed() < DEAD_AFTER {
            true => format!(
                "the server is alive but slow: it wrote nothing for {limit:?}; raise `timeout`, lower context_tokens \
                 for shorter prompts, or use a smaller model or a faster server"
            ),
            false => format!("the server sent nothing for {limit:?}; if it is only slow, raise `timeout`"),
        }
    }

    /// Sleeps until a deadline that new signs put off.
    async fn until(&self, deadline: impl Fn(&Signs) -> Instant) -> Signs {
        loop {
            let signs = *self.signs();
            if deadline(&signs) <= Instant::now() {
                return signs;
            }
            sleep_until(deadline(&signs)).await;
        }
    }

    fn signs(&self) -> MutexGuard<'_, Signs> {
        self.signs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use std::future::{Ready, pending, ready};

    use super::*;

    const TIMEOUT: Duration = Duration::from_secs(300);
    const HOSTED: Option<fn() -> Ready<bool>> = None;

    #[tokio::test(start_paused = true)]
    async fn a_server_that_answers_is_waited_for_until_the_timeout() {
        let (began, seen) = (Instant::now(), Mutex::new(Vec::new()));
        let watch = |progress| seen.lock().unwrap().push(progress);
        let failure = Vigil::new(TIMEOUT, &watch).give_up(Some(|| ready(true))).await;
        assert!(failure.message.contains("alive but slow"), "{failure:?}");
        assert_eq!((began.elapsed(), seen.into_inner().unwrap()), (TIMEOUT, vec![Progress::Reading; 99]));
    }

    #[tokio::test(start_paused = true)]
    async fn a_server_that_stops_answering_is_dead_whether_it_refuses_or_hangs() {
        let minute = Duration::from_secs(60);
        for hangs in [false, true] {
            let began = Instant::now();
            let answers = || async move { began.elapsed() <= minute || (hangs && pending().await) };
            let failure = Vigil::new(TIMEOUT, &|_| {}).give_up(Some(answers)).await;
            assert!(failure.message.contains("dead"), "{failure:?}");
            assert_eq!(began.elapsed(), minute + DEAD_AFTER);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn tokens_put_the_timeout_off_and_keep_alives_do_not() {
        let (began, vigil) = (Instant::now(), Vigil::new(TIMEOUT, &|_| {}));
        let server = async {
            for _ in 0..5 {
                sleep(TIMEOUT / 2).await;
                vigil.saw_written("word");
            }
            loop {
                sleep(Duration::from_secs(7)).await;
                vigil.saw_life();
            }
        };
        let failure = tokio::select! { failure = vigil.give_up(HOSTED) => failure, failure = server => failure };
        assert!(failure.message.contains("alive but slow"), "{failure:?}");
        assert_eq!(began.elapsed(), TIMEOUT * 7 / 2);
    }

    #[tokio::test(start_paused = true)]
    async fn a_service_that_cannot_be_asked_is_called_neither_dead_nor_alive() {
        let began = Instant::now();
        let failure = Vigil::new(TIMEOUT, &|_| {}).give_up(HOSTED).await;
        assert!(failure.message.contains("sent nothing for 300s"), "{failure:?}");
        assert_eq!(began.elapsed(), TIMEOUT);
    }
}
