//! `up SITE SCENARIO [SEED]` starts a lab; `up SITE -- NODE COMMAND...` runs a command in it.

use linesman_lab::Scenario;
use linesman_lab::live::{Lab, Remote};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let site = std::path::Path::new(&arguments[0]);
    if arguments[1] == "--" {
        Remote::find(site).await?.command(&arguments[2])?.args(&arguments[3..]).status()?;
        return Ok(());
    }
    let seed = arguments.get(2).map_or(Ok(1), |seed| seed.parse())?;
    let lab = Lab::start(Scenario::named(&arguments[1])?, seed, &|step| eprintln!("{step}")).await?;
    lab.write_site(site).await?;
    println!("ready: {}", lab.question);
    if std::env::var_os("ONCE").is_none() {
        tokio::signal::ctrl_c().await?;
    }
    lab.stop().await;
    Ok(())
}
