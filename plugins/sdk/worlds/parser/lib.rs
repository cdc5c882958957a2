#![cfg(target_arch = "wasm32")]

wit_bindgen::generate!({
    path: "../../../../wit/plugin.wit",
    world: "parser",
    pub_export_macro: true,
    export_macro_name: "export_parser_world",
    with: { "linesman:plugin/types@1.0.0": linesman_world_platform::linesman::plugin::types },
});
