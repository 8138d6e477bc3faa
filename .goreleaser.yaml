# `make release` runs this, and sets VERSION.
version: 2
project_name: autoetcd
dist: dist/release

snapshot:
  version_template: "{{ .Env.VERSION }}"

before:
  hooks:
    - mkdir -p dist/completions
    - sh -ec 'for shell in bash zsh fish; do go run -trimpath ./cmd/autoetcd completion $shell >dist/completions/autoetcd.$shell; done'

builds:
  - main: ./cmd/autoetcd
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64]
    env: [CGO_ENABLED=0]
    flags: [-trimpath, -buildvcs=false]
    ldflags: ["-s -w -X github.com/autoetcd/autoetcd/internal/sys/version.stamp={{ .Version }}"]
    hooks:
      post: go run ./tools/licenses -os {{ .Os }} -arch {{ .Arch }} -output dist/release/licenses_{{ .Os }}_{{ .Arch }}.txt ./cmd/autoetcd

archives:
  - name_template: "autoetcd_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    wrap_in_directory: true
    builds_info:
      owner: root
      group: root
      mode: 0755
    files:
      - LICENSE
      - README.md
      - docs/*
      - src: dist/release/licenses_{{ .Os }}_{{ .Arch }}.txt
        dst: THIRD_PARTY_LICENSES.txt
      - src: dist/completions/*
        dst: completions
      - src: deploy/systemd/*
        dst: systemd

checksum:
  name_template: checksums.txt

changelog:
  disable: true

release:
  disable: true
