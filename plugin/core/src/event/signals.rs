//! Level Zero events, which are made in pools and used again.

use std::ops::Deref;
use std::sync::Arc;

use arrayvec::ArrayVec;
use parking_lot::Mutex;
use zepi_handles::Ref;
use zepi_loader::{Device, Event as RawEvent, EventKind, EventPool, Native};
use zepi_sync::QuickMutex;

use crate::{Context, Result};

const POOL_SIZE: u32 = 256;
/// Idle events kept by one list, and of one kind by a context.
const LIST_LIMIT: usize = 128;
const CONTEXT_LIMIT: usize = 4096;

/// Passed around in its box, so that a round through a list changes no count and moves one word.
struct Token {
    event: RawEvent,
    /// `None` while the context has it.
    returns: Option<Arc<Returns>>,
}

#[allow(clippy::vec_box, reason = "see `Token`")]
type Tokens = Vec<Box<Token>>;

/// A context's idle events.
pub(crate) struct SignalPool {
    stores: [Mutex<Store>; 4],
    devices: Vec<Device>,
    context: zepi_loader::Context,
}

#[derive(Default)]
struct Store {
    idle: Tokens,
    pool: Option<EventPool>,
}

impl SignalPool {
    pub fn new(context: &zepi_loader::Context, devices: Vec<Device>) -> Self {
        Self {
            stores: Default::default(),
            devices,
            context: context.clone(),
        }
    }

    fn store(&self, kind: EventKind) -> &Mutex<Store> {
        &self.stores[usize::from(kind.counter_based) * 2 + usize::from(kind.timestamps)]
    }

    fn take(&self, kind: EventKind) -> Result<Box<Token>> {
        let mut store = self.store(kind).lock();
        if let Some(token) = store.idle.pop() {
            return Ok(token);
        }
        loop {
            if let Some(event) = store
                .pool
                .as_mut()
                .map(EventPool::event)
                .transpose()?
                .flatten()
            {
                return Ok(Box::new(Token {
                    event,
                    returns: None,
                }));
            }
            store.pool = Some(EventPool::new(
                &self.context,
                &self.devices,
                kind,
                POOL_SIZE,
            )?);
        }
    }

    fn put(&self, kind: EventKind, token: Box<Token>) {
        let mut store = self.store(kind).lock();
        if store.idle.len() < CONTEXT_LIMIT {
            store.idle.push(token);
        }
    }

    pub fn clear(&self) {
        self.stores
            .iter()
            .for_each(|store| *store.lock() = Store::default());
    }
}

/// Where one list's events return to, so that threads with queues of their own share no lock.
struct Returns {
    /// `None` once the list is gone.
    tokens: QuickMutex<Option<Tokens>>,
    /// `None` for an imported event, which is never used again.
    kind: Option<EventKind>,
    context: Ref<Context>,
}

impl Token {
    #[inline(never)]
    fn back_to_list(self: Box<Self>) {
        if let Some(returns) = self.returns.clone()
            && let Some(returned) = returns.tokens.lock().as_mut()
            && returned.len() < LIST_LIMIT
        {
            return returned.push(self);
        }
        self.back_to_context();
    }

    #[cold]
    fn back_to_context(mut self: Box<Self>) {
        if let Some(returns) = self.returns.take() {
            match returns.kind {
                Some(kind) => returns.context.signals.put(kind, self),
                None => drop(self),
            }
        }
    }
}

/// One list's source of events.
pub(crate) struct SignalSupply {
    ready: Tokens,
    kind: EventKind,
    returns: Arc<Returns>,
}

impl SignalSupply {
    pub fn new(context: &Ref<Context>, kind: EventKind) -> Self {
        let tokens = QuickMutex::new(Some(Tokens::with_capacity(LIST_LIMIT)));
        let returns = Arc::new(Returns {
            tokens,
            kind: Some(kind),
            context: context.clone(),
        });
        Self {
            ready: Tokens::with_capacity(LIST_LIMIT),
            kind,
            returns,
        }
    }

    pub fn kind(&self) -> EventKind {
        self.kind
    }

    /// An event that a command can signal.
    #[inline(always)]
    pub fn take(&mut self) -> Result<Signal> {
        let token = match self.ready.pop() {
            Some(token) => token,
            None => self.refill()?,
        };
        let signal = Signal(Some(token));
        if !self.kind.counter_based {
            signal.reset()?;
        }
        Ok(signal)
    }

    #[inline(never)]
    fn refill(&mut self) -> Result<Box<Token>> {
        if let Some(returned) = self.returns.tokens.lock().as_mut() {
            std::mem::swap(&mut self.ready, returned);
        }
        if let Some(token) = self.ready.pop() {
            return Ok(token);
        }
        let mut token = self.returns.context.signals.take(self.kind)?;
        token.returns = Some(self.returns.clone());
        Ok(token)
    }
}

impl Drop for SignalSupply {
    /// Returned tokens and their `Returns` hold each other; this parts them.
    fn drop(&mut self) {
        let returned = self.returns.tokens.lock().take();
        self.ready
            .drain(..)
            .chain(returned.into_iter().flatten())
            .for_each(Token::back_to_context);
    }
}

/// A Level Zero event in use. Dropping it makes it available again.
pub(crate) struct Signal(Option<Box<Token>>);

impl Signal {
    pub fn import(context: &Ref<Context>, native: Native) -> Self {
        let returns = Returns {
            tokens: QuickMutex::new(None),
            kind: None,
            context: context.clone(),
        };
        Self(Some(Box::new(Token {
            event: RawEvent::adopt(native),
            returns: Some(Arc::new(returns)),
        })))
    }

    #[inline]
    fn token(&self) -> &Token {
        self.0.as_ref().expect("present until drop")
    }

    #[inline]
    fn returns(&self) -> &Arc<Returns> {
        self.token().returns.as_ref().expect("set while in use")
    }

    #[inline]
    pub fn context(&self) -> &Ref<Context> {
        &self.returns().context
    }
}

impl Deref for Signal {
    type Target = RawEvent;

    #[inline]
    fn deref(&self) -> &RawEvent {
        &self.token().event
    }
}

impl Drop for Signal {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(token) = self.0.take() {
            token.back_to_list();
        }
    }
}

/// Gathers signals that return to the same list, to take its lock once for them all.
#[derive(Default)]
pub(super) struct Recycler(ArrayVec<Box<Token>, 64>);

impl Recycler {
    /// Leaves an empty signal behind, which is good only for dropping.
    #[inline(always)]
    pub fn add(&mut self, signal: &mut Signal) {
        let Some(token) = signal.0.take() else {
            return;
        };
        let home = |token: &Token| token.returns.as_ref().map(Arc::as_ptr);
        if self.0.is_full()
            || self
                .0
                .first()
                .is_some_and(|first| home(first) != home(&token))
        {
            self.flush();
        }
        self.0.push(token);
    }

    #[inline(never)]
    fn flush(&mut self) {
        let Some(returns) = self.0.last().and_then(|token| token.returns.clone()) else {
            return;
        };
        if let Some(returned) = returns.tokens.lock().as_mut() {
            let surplus = self.0.len().saturating_sub(LIST_LIMIT - returned.len());
            returned.extend(self.0.drain(surplus..));
        }
        self.0.drain(..).for_each(Token::back_to_context);
    }
}

impl Drop for Recycler {
    #[inline]
    fn drop(&mut self) {
        if !self.0.is_empty() {
            self.flush();
        }
    }
}
