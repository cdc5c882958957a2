#![cfg(target_arch = "wasm32")]

wit_bindgen::generate!({
    path: "../../../../wit/plugin.wit",
    world: "platform",
    pub_export_macro: true,
    export_macro_name: "export_platform_world",
});
