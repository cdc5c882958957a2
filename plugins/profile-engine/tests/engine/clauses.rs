//! Lines whose parts come in any order, and the steps that reshape their values.

use crate::{engine, parse, table};

const RULES: &str = r#"
    operations.rules = "show rules"
    [parsers.rules]
    row = "rule"
    lines = [{ row = '(?<_rule>.+)' }]
    clauses.of = "_rule"
    clauses.rest = "other"
    clauses.known = ['from (?<source>\S+)', 'cost (?<_cost>\d+)', { clause = 'drop', set = { action = "drop" } }]
    values.source = { replace = [['\+$', "*"]] }
    values.cost = { from = "_cost", total = "sum" }
"#;

#[test]
fn words_that_no_clause_takes_are_kept() {
    let parsed = parse(&engine(RULES), "rules", "drop from a+\nlog \"x drop\" { drop } from a dropped\nfrom a from b");
    let expected = ["action=drop source=a*", "other=log \"x drop\" { drop },dropped source=a", "other=from b source=a"];
    assert_eq!(table(&parsed), expected);
}

#[test]
fn a_total_is_quoted_from_its_first_item_to_its_last() {
    let text = "cost 2 cost 40 drop";
    let parsed = parse(&engine(RULES), "rules", text);
    assert_eq!(table(&parsed), ["action=drop cost=42"]);
    assert_eq!(&text[parsed.rows[0].value_spans["cost"].clone()], "2 cost 40");
}
