version: "2"

run:
  build-tags: [system, bench, kube]
  tests: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocritic
    - intrange
    - misspell
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        etcd-server-stays-at-the-edge:
          files:
            - $all
            - "!$test"
            - "!**/internal/etcd/engine/**"
            - "!**/internal/etcd/datadir/**"
            - "!**/internal/etcd/flags/**"
            - "!**/test/stock/**"
          deny:
            - pkg: go.etcd.io/etcd/server
              desc: only engine, datadir and etcdflags import etcd's server packages
        plan-is-pure:
          list-mode: strict
          files: ["**/internal/plan/*.go", "!$test"]
          allow: [cmp$, errors$, fmt$, iter$, maps$, slices$, strconv$, strings$, time$]
        v2api-and-contiv-stand-apart:
          files: ["**/internal/compat/v2api/**", "**/internal/compat/contiv/**"]
          deny:
            - pkg: github.com/autoetcd/autoetcd/internal/agent
              desc: v2api and contiv know nothing of agent
            - pkg: github.com/autoetcd/autoetcd/internal/plan
              desc: v2api and contiv know nothing of plan
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofumpt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
