#![cfg(target_arch = "wasm32")]

wit_bindgen::generate!({
    path: "../../../../wit/plugin.wit",
    world: "changing-platform",
    pub_export_macro: true,
    export_macro_name: "export_changing_platform_world",
    with: { "linesman:plugin/types@1.0.0": linesman_world_platform::linesman::plugin::types },
});
