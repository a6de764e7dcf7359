//! Nexmark's people, auctions and bids, each in a folder of its own. Files of one number cover the same time.

use std::io::Write;

use nexmark::EventGenerator;
use nexmark::config::NexmarkConfig;
use nexmark::event::{Auction, Bid, Event, Person};

use super::{Arguments, Calendar, START_MILLIS, close, create};
use crate::Result;

/// The generator's texts hold nothing that JSON would escape.
pub fn run(arguments: &Arguments) -> Result<()> {
    let generator =
        EventGenerator::new(NexmarkConfig { base_time: START_MILLIS, ..NexmarkConfig::default() });
    let (mut calendar, mut ends) = (Calendar::default(), Calendar::default());
    for (number, rows) in arguments.files() {
        let open = |name| create(&arguments.folder.join(name), number);
        let (mut people, mut auctions, mut bids) = (open("person")?, open("auction")?, open("bid")?);
        for event in generator.clone().with_offset(rows.start).take(arguments.rows_per_file as usize) {
            let time = calendar.spell(event.timestamp());
            match event {
                Event::Person(person) => write_person(&mut people, person, time)?,
                Event::Auction(auction) => {
                    let expires = ends.spell(auction.expires);
                    write_auction(&mut auctions, auction, time, expires)?;
                }
                Event::Bid(bid) => write_bid(&mut bids, bid, time)?,
            }
        }
        [people, auctions, bids].into_iter().try_for_each(|file| close(file, number))?;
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
