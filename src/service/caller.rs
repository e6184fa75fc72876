//! What a method knows of the request that it serves, and of the connection that it came on.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{Notification, Result};
use crate::process::{Cancel, Canceller};

#[derive(Clone, Default)]
pub struct Caller {
    pub cancel: Cancel,
    pub subscriptions: Subscriptions,
    sequel: Arc<Mutex<Option<Sequel>>>,
}

/// Work that follows a reply, and sends notifications until its subscription ends.
pub type Sequel = Box<dyn FnOnce(&mut dyn FnMut(Notification)) -> Result<()> + Send>;

/// Those of one connection.
#[derive(Clone, Default)]
pub struct Subscriptions(Arc<Mutex<(u64, HashMap<u64, Canceller>)>>);

impl Caller {
    pub fn new(cancel: Cancel, subscriptions: Subscriptions) -> Self {
        Self { cancel, subscriptions, sequel: Arc::default() }
    }

    pub fn take_sequel(&self) -> Option<Sequel> {
        lock(&self.sequel).take()
    }

    /// Gives the subscription's number.
    pub(super) fn subscribe(
        &self,
        work: impl FnOnce(&Cancel, &mut dyn FnMut(Notification)) -> Result<()> + Send + 'static,
    ) -> Result<u64> {
        let ((canceller, cancel), (last, open)) = (Canceller::new()?, &mut *lock(&self.subscriptions.0));
        *last += 1;
        open.insert(*last, canceller);
        *lock(&self.sequel) = Some(Box::new(move |send| work(&cancel, send)));
        Ok(*last)
    }
}

impl Subscriptions {
    pub(super) fn end(&self, number: u64) {
        lock(&self.0).1.remove(&number);
    }

    pub fn end_all(&self) {
        lock(&self.0).1.clear();
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
