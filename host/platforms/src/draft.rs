//! A package that has been run in the sandbox and found sound, but that no site has granted.

use linesman_core::Description;
use linesman_sandbox::{Plugin, Problem, Sandbox};

use crate::declaration::{pattern_problems, problem};
use crate::platform::rule_classifier;
use crate::{Declaration, Package};

#[derive(Debug)]
pub struct Draft {
    pub package: Package,
    pub declaration: Declaration,
    /// Present for a platform.
    pub description: Option<Description>,
}

impl Draft {
    pub fn name(&self) -> &str {
        &self.package.manifest().name
    }

    pub(crate) async fn examine(package: Package, sandbox: &Sandbox) -> Result<Self, Vec<Problem>> {
        let (code, data) = package.parts();
        let plugin = sandbox.load(code, data).await.map_err(|error| vec![problem(&[], error)])?;
        let declaration = Declaration::of(&plugin).await.map_err(|problem| vec![problem])?;
        let description = declaration.description().map_err(|problem| vec![problem])?;
        let mut problems = check(&plugin).await;
        problems.extend(declaration.changes().err());
        if let Some(description) = &description {
            let manifest = package.manifest();
            if (&description.platform, &description.version) != (&manifest.name, &manifest.version) {
                let (name, version) = (&description.platform, &description.version);
                problems
                    .push(problem(&[], format!("it describes itself as {name:?} {version:?}, unlike its manifest")));
            }
            problems.extend(pattern_problems(description));
            match rule_classifier(description, &[], sandbox).plugin().await {
                Ok(classifier) => problems.extend(check(classifier).await),
                Err(error) => problems.push(problem(&[], error)),
            }
        }
        if problems.is_empty() { Ok(Self { package, declaration, description }) } else { Err(problems) }
    }
}

async fn check(plugin: &Plugin) -> Vec<Problem> {
    plugin.check().await.unwrap_or_else(|fault| vec![problem(&[], fault)])
}
