//! Spans. They are made for batches and never for rows, and cost a branch where traces are not exported.

use std::borrow::Cow;
use std::sync::OnceLock;
use std::time::SystemTime;

use opentelemetry::trace::{
    Span as _, SpanBuilder, SpanContext, Status, TraceContextExt, TraceFlags, TraceState, TracerProvider,
};
use opentelemetry::{Context, KeyValue, SpanId, TraceId};
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider};
use serde::{Deserialize, Serialize};

use crate::logs;

static TRACER: OnceLock<SdkTracer> = OnceLock::new();

pub(crate) fn export_to(provider: &SdkTracerProvider) {
    let _ = TRACER.set(provider.tracer("rillway"));
}

/// It ends when its last clone is dropped.
#[derive(Clone, Default)]
pub struct Span(Option<Context>);

/// A sampled span, as another process knows it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Parent {
    trace: [u8; 16],
    span: [u8; 8],
}

impl Span {
    /// Begins a trace.
    pub fn root(name: &'static str, start: SystemTime) -> Self {
        Self::start(&Context::new(), name.into(), start)
    }

    /// With no parent, as in a trace that is not sampled, it records nothing.
    pub fn under(parent: Option<Parent>, name: impl FnOnce() -> String, start: SystemTime) -> Self {
        let Some(Parent { trace, span }) = parent else { return Self::default() };
        let (trace, span) = (TraceId::from_bytes(trace), SpanId::from_bytes(span));
        let remote = SpanContext::new(trace, span, TraceFlags::SAMPLED, true, TraceState::NONE);
        Self::start(&Context::new().with_remote_span_context(remote), name().into(), start)
    }

    pub fn child(&self, name: &'static str, start: SystemTime) -> Self {
        self.0.as_ref().map(|context| Self::start(context, name.into(), start)).unwrap_or_default()
    }

    fn start(parent: &Context, name: Cow<'static, str>, start: SystemTime) -> Self {
        let builder = SpanBuilder::from_name(name).with_start_time(start);
        let span = TRACER.get().map(|tracer| builder.start_with_context(tracer, parent));
        Self(span.filter(|span| span.span_context().is_sampled()).map(|mut span| {
            span.set_attributes(logs::context().into_iter().map(|(name, value)| KeyValue::new(name, value)));
            Context::new().with_span(span)
        }))
    }

    pub fn as_parent(&self) -> Option<Parent> {
        let span = self.0.as_ref()?.span();
        let ids = span.span_context();
        Some(Parent { trace: ids.trace_id().to_bytes(), span: ids.span_id().to_bytes() })
    }

    pub fn count(&self, name: &'static str, count: u64) {
        self.0.iter().for_each(|context| context.span().set_attribute(KeyValue::new(name, count as i64)));
    }

    pub fn label(&self, name: &'static str, text: &str) {
        self.0.iter().for_each(|context| context.span().set_attribute(KeyValue::new(name, text.to_owned())));
    }

    pub fn fail(&self, cause: &dyn std::fmt::Display) {
        self.0.iter().for_each(|context| context.span().set_status(Status::error(cause.to_string())));
    }

    /// Ends it at a time that has passed.
    pub fn end_at(self, end: SystemTime) {
        self.0.iter().for_each(|context| context.span().end_with_timestamp(end));
    }
}
