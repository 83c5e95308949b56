version: 2
project_name: malkin
before:
  hooks:
    - sh -c 'mkdir -p bin/completions && go build -o bin/malkin ./cmd/malkin && for shell in bash zsh fish; do bin/malkin completion $shell >bin/completions/malkin.$shell; done'
builds:
  - main: ./cmd/malkin
    env: [CGO_ENABLED=0, GOEXPERIMENT=simd]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/malkin-project/malkin/internal/cli.release={{.Version}}"]
archives:
  - files: [LICENSE, NOTICE, README.md, CHANGELOG.md, docs, examples, {src: bin/completions/*, dst: completions, strip_parent: true}]
    format_overrides:
      - {goos: windows, formats: [zip]}
nfpms:
  - formats: [deb]
    maintainer: The Malkin project
    section: utils
    description: |-
      Names the malware family of a file, without running it
      Malkin classifies files from images of their bytes, says how sure it is,
      and explains a verdict in file offsets. It also trains models, and runs
      a triage service.
    license: Apache-2.0
    contents:
      - {src: packaging/malkin.service, dst: /usr/lib/systemd/system/malkin.service}
      - {src: bin/completions/malkin.bash, dst: /usr/share/bash-completion/completions/malkin}
      - {src: bin/completions/malkin.zsh, dst: /usr/share/zsh/vendor-completions/_malkin}
      - {src: bin/completions/malkin.fish, dst: /usr/share/fish/vendor_completions.d/malkin.fish}
      - {src: docs, dst: /usr/share/doc/malkin/docs, type: tree}
      - {src: examples, dst: /usr/share/doc/malkin/examples, type: tree}
      - {src: README.md, dst: /usr/share/doc/malkin/README.md}
      - {src: CHANGELOG.md, dst: /usr/share/doc/malkin/CHANGELOG.md}
      - {src: LICENSE, dst: /usr/share/doc/malkin/copyright}
      - {src: NOTICE, dst: /usr/share/doc/malkin/NOTICE}
