# Makes a CycloneDX 1.5 document from `cargo metadata` of the host and of the plugins, slurped.
# $linked has a line "NAME vVERSION" for each crate that is part of the binary or of a plugin that it embeds.
($linked | split("\n") | map(split(" ")[:2] | join(" "))) as $wanted
| {
    bomFormat: "CycloneDX",
    specVersion: "1.5",
    version: 1,
    metadata: {
      component: {type: "application", name: "linesman", version: $version, hashes: [{alg: "SHA-256", content: $digest}]}
    },
    components: [
      map(.packages[]) | unique_by([.name, .version])[]
      | select(.source != null and ("\(.name) v\(.version)" | IN($wanted[])))
      | {
          type: "library",
          name,
          version,
          purl: "pkg:cargo/\(.name)@\(.version | @uri)",
          licenses: [.license // empty | {expression: gsub(" */ *"; " OR ")}]
        }
    ]
  }
