//! An executor: registers with one driver, and runs the tasks that it is given until the driver goes.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use arrow_flight::FlightData;
use futures::StreamExt;
use rillway_core::{CancellationToken, Error, Result};
use rillway_storage::runs;
use rillway_telemetry::logs;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Streaming;

use crate::definition::Definition;
use crate::net::{Purpose, Token, client, server, wire};
use crate::protocol::{Command, Deployment, News, Registration, Report, Reporter};
use crate::query::Query;
use crate::worker::{Host, Worker};

const CONNECT_DEADLINE: Duration = Duration::from_secs(60);
const CONNECT_PAUSE: Duration = Duration::from_millis(100);
/// For the driver to reach a checkpoint. A pod has 30 seconds to end.
const LEAVE_DEADLINE: Duration = Duration::from_secs(20);

pub struct Executor {
    host: Host,
    /// Where its Flight server listens.
    pub bound: SocketAddr,
    worker: Option<Worker>,
}

impl Executor {
    pub fn listen(address: SocketAddr, token: Token) -> Result<Self> {
        let host = Host::new(token.clone());
        let serving = host.clone();
        let bound = server::serve(address, token, move |purpose, frames| match purpose {
            Purpose::Shuffle { run } => serving.accept_shuffle(run, frames),
            Purpose::Control | Purpose::Succession => {
                Err(Error::invalid("this is an executor, not a driver"))
            }
        })?;
        Ok(Self { host, bound, worker: None })
    }

    /// Returns when it is dismissed, or with an error when the driver is lost. On `stop` it asks to be dismissed.
    pub async fn serve(
        &mut self,
        driver: &str,
        registration: &Registration,
        stop: &CancellationToken,
    ) -> Result<()> {
        let registering =
            client::keep_trying(CONNECT_DEADLINE, CONNECT_PAUSE, || self.register(driver, registration));
        let Some((reports, commands)) = stop.run_until_cancelled(registering).await.transpose()? else {
            return Ok(());
        };
        tracing::info!("registered with the driver at {driver}, with {} slots", registration.slots);
        let to_driver = reports.downgrade();
        logs::watch_warnings(move |line| {
            let report = Report { run: 0, news: News::Warning(line.message.clone()) };
            if let Some(reports) = to_driver.upgrade() {
                let _ = reports.send(report);
            }
        });
        let leaving = async {
            stop.cancelled().await;
            let _ = reports.send(Report { run: 0, news: News::Leaving });
            tokio::time::sleep(LEAVE_DEADLINE).await
        };
        tokio::select! {
            outcome = self.obey(driver, commands, &reports) => if stop.is_cancelled() { Ok(()) } else { outcome },
            () = leaving => Ok(()),
        }
    }

    async fn obey(
        &mut self,
        driver: &str,
        mut commands: Streaming<FlightData>,
        reports: &UnboundedSender<Report>,
    ) -> Result<()> {
        let lost = |why: &str| Error::unavailable(format!("lost the driver at {driver}: {why}"));
        loop {
            let data = commands
                .message()
                .await
                .map_err(|status| lost(status.message()))?
                .ok_or_else(|| lost("it closed the connection"))?;
            match wire::decode(&data)? {
                Command::Order { run, order } => {
                    self.worker.iter().for_each(|worker| worker.order(run, &order))
                }
                Command::Examine(definition) => {
                    let _ = reports
                        .send(Report { run: 0, news: News::Examined(examine(&definition).await.err()) });
                }
                Command::Halt => self.halt().await,
                Command::Dismiss => return Ok(()),
                Command::Deploy { deployment, worker } => {
                    self.halt().await;
                    let reports = reports.clone();
                    let reporter = Reporter::new(deployment.run, move |report| drop(reports.send(report)));
                    match self.deploy(&deployment, worker, &reporter).await {
                        Ok(worker) => self.worker = Some(worker),
                        Err(error) => reporter.send(News::Failed(error)),
                    }
                }
            }
        }
    }

    pub async fn halt(&mut self) {
        if let Some(worker) = self.worker.take() {
            worker.halt().await;
        }
    }

    async fn register(
        &self,
        driver: &str,
        registration: &Registration,
    ) -> Result<(UnboundedSender<Report>, Streaming<FlightData>)> {
        let (reports, outgoing) = unbounded_channel::<Report>();
        // A report that cannot be sent ends the stream, which the driver takes for the executor's loss.
        let outgoing = tokio_stream::StreamExt::map_while(UnboundedReceiverStream::new(outgoing), |report| {
            wire::encode(&report).ok()
        });
        let outgoing = futures::stream::iter([wire::encode(registration)?]).chain(outgoing);
        Ok((reports, client::exchange(driver, Purpose::Control, &self.host.token, outgoing).await?))
    }

    async fn deploy(
        &self,
        deployment: &Arc<Deployment>,
        worker: usize,
        reporter: &Reporter,
    ) -> Result<Worker> {
        deployment.definition.identity().describe_process();
        logs::describe_process("run", deployment.run);
        let query = Arc::new(Query::plan(deployment.definition.clone())?);
        if query.fingerprint() != deployment.fingerprint {
            return Err(Error::unavailable(
                "an executor planned the query differently from its driver. Run one release of Rillway in all of a query's pods.",
            ));
        }
        runs::require_visible(query.require_checkpoint()?, deployment.run).await?;
        tracing::info!("starting the tasks of run {}", deployment.run);
        self.host.deploy(&query, deployment, worker, reporter).await
    }
}

async fn examine(definition: &Definition) -> Result<()> {
    definition.identity().describe_process();
    let query = Query::plan(definition.clone())?;
    definition.hold(query.require_checkpoint()?.clone()).inspect().await?;
    query.check_inputs().await?;
    query.check_sinks().await
}
