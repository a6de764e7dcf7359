//! Nexmark's people, auctions or bids. Their files of one number cover the same time.

use std::io::Write;

use nexmark::EventGenerator;
use nexmark::config::NexmarkConfig;
use nexmark::event::{Auction, Bid, Event, EventType, Person};

use super::{Calendar, START_MILLIS, close, create};
use crate::Result;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(long)]
    table: Table,
    /// Rows are counted over all three tables, in fifties.
    #[command(flatten)]
    files: super::Arguments,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Table {
    Person,
    Auction,
    Bid,
}

/// The generator's texts hold nothing that JSON would escape.
pub fn run(Arguments { table, files }: &Arguments) -> Result<()> {
    let config = NexmarkConfig { base_time: START_MILLIS, ..NexmarkConfig::default() };
    let all = config.person_proportion + config.auction_proportion + config.bid_proportion;
    let (kind, share) = match table {
        Table::Person => (EventType::Person, config.person_proportion),
        Table::Auction => (EventType::Auction, config.auction_proportion),
        Table::Bid => (EventType::Bid, config.bid_proportion),
    };
    let own = |rows: u64| rows / all as u64 * share as u64;
    let generator = EventGenerator::new(config).with_type_filter(kind);
    let (mut calendar, mut ends) = (Calendar::default(), Calendar::default());
    for (number, rows) in files.files() {
        let mut file = create(&files.folder, number)?;
        for event in generator.clone().with_offset(own(rows.start)).take(own(files.rows_per_file) as usize) {
            let time = calendar.spell(event.timestamp());
            match event {
                Event::Person(person) => write_person(&mut file, person, time)?,
                Event::Auction(auction) => {
                    let expires = ends.spell(auction.expires);
                    write_auction(&mut file, auction, time, expires)?;
                }
                Event::Bid(bid) => write_bid(&mut file, bid, time)?,
            }
        }
        close(file, number)?;
    }
    Ok(())
}

fn write_person(file: &mut impl Write, person: Person, time: &str) -> Result<()> {
    let Person { id, name, email_address, credit_card, city, state, extra, .. } = person;
    write!(file, r#"{{"id":{id},"name":"{name}","email_address":"{email_address}","#)?;
    write!(file, r#""credit_card":"{credit_card}","city":"{city}","state":"{state}","#)?;
    Ok(writeln!(file, r#""date_time":"{time}","extra":"{extra}"}}"#)?)
}

fn write_auction(file: &mut impl Write, auction: Auction, time: &str, expires: &str) -> Result<()> {
    let Auction { id, item_name, description, initial_bid, reserve, seller, category, extra, .. } = auction;
    write!(file, r#"{{"id":{id},"item_name":"{item_name}","description":"{description}","#)?;
    write!(
        file,
        r#""initial_bid":{initial_bid},"reserve":{reserve},"date_time":"{time}","expires":"{expires}","#
    )?;
    Ok(writeln!(file, r#""seller":{seller},"category":{category},"extra":"{extra}"}}"#)?)
}

fn write_bid(file: &mut impl Write, bid: Bid, time: &str) -> Result<()> {
    let Bid { auction, bidder, price, channel, url, extra, .. } = bid;
    write!(file, r#"{{"auction":{auction},"bidder":{bidder},"price":{price},"channel":"{channel}","#)?;
    Ok(writeln!(file, r#""url":"{url}","date_time":"{time}","extra":"{extra}"}}"#)?)
}
