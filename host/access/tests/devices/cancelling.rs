//! Giving up in any phase closes the connection.

use linesman_access::terminal::End;
use linesman_sim::{Account, Device, Echo, Log, Pager, Step};
use tokio_util::sync::CancellationToken;

use crate::support::*;

type Reached = fn(&Log) -> bool;

#[tokio::test]
async fn dropping_a_login_closes_the_connection_in_each_phase() {
    let phases: [(Device, Reached); 3] = [
        (Device { handshake_delay: 10 * MINUTE, ..router("") }, |log| log.connections() == 1),
        (Device { account: Account { delay: 10 * MINUTE, ..Account::default() }, ..router("") }, |log| {
            !log.passwords().is_empty()
        }),
        (Device { greeting: vec![Step::raw("r1#"), Step::Stall], ..router("") }, |log| !log.bytes().is_empty()),
    ];
    for (device, reached) in phases {
        let device = device.start().await.unwrap();
        let (endpoint, login) = (endpoint(&device), login());
        tokio::select! {
            _ = Client::open(&endpoint, gate("cisco_ios"), &login, None) => panic!("the device never lets it finish"),
            reached = device.log().eventually(reached) => assert!(reached),
        }
        assert_closed(&device).await;
    }
}

fn phases_of_a_command() -> [(Device, Reached); 4] {
    let endless = Device { pager: Some(Pager::every(2)), ..router([Step::text("1\n2\n3"), Step::Stall]) };
    [
        (Device { echo: Echo::Delayed(10 * MINUTE), ..router("") }, |log| log.bytes().ends_with(b"description")),
        (router([Step::text("one"), Step::Stall]), |log| !log.commands().is_empty()),
        (endless, |log| log.bytes().ends_with(b"description\n ")),
        (router([Step::raw("one\r\nr1#"), Step::Stall]), |log| log.bytes().ends_with(b"description\n\n")),
    ]
}

#[tokio::test]
async fn cancelling_a_command_closes_the_connection_in_each_phase() {
    for (device, reached) in phases_of_a_command() {
        let (device, mut client) = connect("cisco_ios", device).await;
        let (command, token) = (client.gate.authorize(COMMAND).unwrap(), CancellationToken::new());
        let cancel = async {
            assert!(device.log().eventually(reached).await);
            token.cancel();
        };
        let (reply, ()) = tokio::join!(client.session.run(&command, CAPS, &token), cancel);
        assert_eq!((reply.end, reply.entered), (End::Cancelled, !device.log().commands().is_empty()));
        assert!(!client.session.is_usable());
        assert_closed(&device).await;
    }
}

#[tokio::test]
async fn dropping_a_command_closes_the_connection_in_each_phase() {
    for (device, reached) in phases_of_a_command() {
        let (device, mut client) = connect("cisco_ios", device).await;
        tokio::select! {
            reply = client.run(COMMAND) => panic!("the device never lets it finish: {reply:?}"),
            reached = device.log().eventually(reached) => assert!(reached),
        }
        assert!(!client.session.is_usable());
        assert_closed(&device).await;
    }
}

#[tokio::test]
async fn dropping_an_idle_session_closes_the_connection() {
    let (device, client) = connect("cisco_ios", router("")).await;
    drop(client);
    assert_closed(&device).await;
}
