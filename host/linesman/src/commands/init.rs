//! `linesman init`.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use clap::Args;
use linesman_core::text::one_line;
use linesman_site::{SITE_FILE, Site};
use linesman_store::Store;

use super::captured_site::CapturedSite;
use crate::context::Context;
use crate::exit::{DONE, Exit, usage};

#[derive(Args)]
pub struct Init {
    /// A new or empty folder [default: the one that --site names]
    dir: Option<PathBuf>,
    /// Take the devices from saved replies: JSON lines, a folder for each device, support dumps or terminal logs
    #[arg(long, value_name = "FILE|FOLDER")]
    captures: Option<PathBuf>,
    /// The platform of saved devices whose replies do not show it; DEVICE=PLATFORM for one of them
    #[arg(long, value_name = "[DEVICE=]PLATFORM", requires = "captures")]
    platform: Vec<String>,
}

/// Makes the folder if it is new, and fails unless it is then empty.
pub fn prepare_empty(dir: &Path) -> anyhow::Result<()> {
    let name = dir.display();
    if dir.join(SITE_FILE).exists() {
        return Err(usage(format!("{name} is a site already, and was left as it is")));
    }
    // A volume of its own, which is a good place for a site, is never quite empty.
    let has_files =
        |mut entries: std::fs::ReadDir| entries.any(|it| !it.is_ok_and(|it| it.file_name() == "lost+found"));
    match std::fs::read_dir(dir).map(has_files) {
        Ok(false) => Ok(()),
        Ok(true) => Err(usage(format!("{name} is not empty; name a new or empty folder"))),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            std::fs::create_dir_all(dir).with_context(|| format!("cannot make {name}"))
        }
        Err(error) => Err(usage(format!("{name} cannot hold a site: {error}; name a new or empty folder"))),
    }
}

impl Init {
    pub async fn run(self, context: &Context) -> Exit {
        let dir = self.dir.as_deref().unwrap_or(context.site_dir());
        let name = dir.display();
        let captured = match &self.captures {
            Some(path) => Some(CapturedSite::read(path, &self.platform).await?),
            None => None,
        };
        prepare_empty(dir)?;
        Store::create(dir)?;
        Site::write_templates(dir).with_context(|| format!("cannot write in {name}"))?;

        let path = std::path::absolute(dir)?.display().to_string();
        let quoted = shlex::try_quote(&path)?;
        say!(
            "Made a site in {}. Its keys/ folder signs the evidence: keep it private, and back it up.",
            one_line(&path)
        )?;
        say!()?;
        say!("  1. export LINESMAN_SITE={}", one_line(&quoted))?;
        if let Some(captured) = captured {
            captured.write(dir).with_context(|| format!("cannot write in {name}"))?;
            say!("  2. linesman discover")?;
            say!("  3. Ask, as with `linesman path SOURCE DESTINATION` or `linesman collect routes`.")?;
            return captured.print().and(DONE);
        }
        say!("  2. List your devices in inventory.csv, or run `linesman device import FILE`.")?;
        say!("  3. Set [credentials.default] in site.toml.")?;
        say!("  4. linesman device trust --all")?;
        say!("  5. linesman device check")?;
        DONE
    }
}
