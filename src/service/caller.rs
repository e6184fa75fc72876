//! What a method knows of the request that it serves, and of the connection that the request came on.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{Notification, Result};
use crate::process::{Cancel, Canceller};

#[derive(Clone, Default)]
pub struct Caller {
    pub cancel: Cancel,
    pub subscriptions: Subscriptions,
    subscription_task: Arc<Mutex<Option<SubscriptionTask>>>,
}

/// Sends a subscription's notifications until the subscription ends. The server runs it after it has replied.
pub type SubscriptionTask = Box<dyn FnOnce(&mut dyn FnMut(Notification)) -> Result<()> + Send>;

/// The open subscriptions of one connection.
#[derive(Clone, Default)]
pub struct Subscriptions(Arc<Mutex<SubscriptionTable>>);

#[derive(Default)]
struct SubscriptionTable {
    last_id: u64,
    /// Dropping a canceller ends its subscription.
    cancellers: HashMap<u64, Canceller>,
}

impl Caller {
    pub fn new(cancel: Cancel, subscriptions: Subscriptions) -> Self {
        Self { cancel, subscriptions, subscription_task: Arc::default() }
    }

    pub fn take_subscription_task(&self) -> Option<SubscriptionTask> {
        lock(&self.subscription_task).take()
    }

    /// Opens a subscription that `work` serves, and returns its id.
    pub(super) fn subscribe(
        &self,
        work: impl FnOnce(&Cancel, &mut dyn FnMut(Notification)) -> Result<()> + Send + 'static,
    ) -> Result<u64> {
        let (canceller, cancel) = Canceller::new()?;
        let id = self.subscriptions.add(canceller);
        *lock(&self.subscription_task) = Some(Box::new(move |send| work(&cancel, send)));
        Ok(id)
    }
}

impl Subscriptions {
    fn add(&self, canceller: Canceller) -> u64 {
        let mut table = lock(&self.0);
        let id = table.last_id + 1;
        table.last_id = id;
        table.cancellers.insert(id, canceller);
        id
    }

    pub(super) fn end(&self, id: u64) {
        lock(&self.0).cancellers.remove(&id);
    }

    pub fn end_all(&self) {
        lock(&self.0).cancellers.clear();
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
