version: "2"

run:
  build-tags: [system, bench, kube, upstream]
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
    - forbidigo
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
        # Each folder may import only the packages of ours that its rule lists, and
        # never those of a later rule. Tests are exempt. "lax" leaves libraries free.
        sys:
          list-mode: lax
          files: ["**/internal/sys/**", "!$test"]
          deny: &ours
            - pkg: github.com/autoetcd/autoetcd/
              desc: this folder may import only what .golangci.yml lists for it
          allow:
            - github.com/autoetcd/autoetcd/internal/sys/
        model:
          list-mode: strict
          files: ["**/internal/model/**", "!$test"]
          allow: [cmp$, errors$, fmt$, iter$, maps$, slices$, strconv$, strings$, time$, github.com/coreos/go-semver/semver$]
        plan:
          list-mode: strict
          files: ["**/internal/plan/**", "!$test"]
          allow: [cmp$, errors$, fmt$, iter$, maps$, slices$, strconv$, strings$, time$, reflect$, github.com/autoetcd/autoetcd/internal/model$]
        roster-pki-and-users:
          list-mode: lax
          files: ["**/internal/roster/**", "**/internal/pki/**", "**/internal/users/**", "!$test"]
          deny: *ours
          allow:
            - github.com/autoetcd/autoetcd/internal/sys/
            - github.com/autoetcd/autoetcd/internal/model$
        kube:
          list-mode: lax
          files: ["**/internal/kube/**", "!$test"]
          deny: *ours
          allow:
            - github.com/autoetcd/autoetcd/internal/sys/
            - github.com/autoetcd/autoetcd/internal/model$
            - github.com/autoetcd/autoetcd/internal/roster$
        compat:
          list-mode: lax
          files: ["**/internal/compat/**", "!$test"]
          deny: *ours
          allow:
            - github.com/autoetcd/autoetcd/internal/sys/
            - github.com/autoetcd/autoetcd/internal/roster$
            - github.com/autoetcd/autoetcd/internal/users$
            - github.com/autoetcd/autoetcd/internal/compat/
        # A restore treats v2 keys with a TTL as leased keys, so these two know their format.
        inventory:
          list-mode: lax
          files: ["**/internal/etcd/inventory/**", "!$test"]
          deny: *ours
          allow:
            - github.com/autoetcd/autoetcd/internal/model$
            - github.com/autoetcd/autoetcd/internal/compat/v2api$
        dbfile:
          list-mode: lax
          files: ["**/internal/etcd/dbfile/**", "!$test"]
          deny: *ours
          allow:
            - github.com/autoetcd/autoetcd/internal/sys/
            - github.com/autoetcd/autoetcd/internal/model$
            - github.com/autoetcd/autoetcd/internal/compat/v2api$
            - github.com/autoetcd/autoetcd/internal/etcd/inventory$
        datadir-flags-and-server:
          list-mode: lax
          files: ["**/internal/etcd/datadir/**", "**/internal/etcd/flags/**", "**/internal/etcd/proxy/**", "**/internal/etcd/server/**", "!$test"]
          deny: *ours
          allow:
            - github.com/autoetcd/autoetcd/internal/sys/
            - github.com/autoetcd/autoetcd/internal/model$
            - github.com/autoetcd/autoetcd/internal/etcd/dbfile$
        engine:
          list-mode: lax
          files: ["**/internal/etcd/engine/**", "!$test"]
          deny: *ours
          allow:
            - github.com/autoetcd/autoetcd/internal/sys/
            - github.com/autoetcd/autoetcd/internal/model$
            - github.com/autoetcd/autoetcd/internal/etcd/datadir$
            - github.com/autoetcd/autoetcd/internal/etcd/dbfile$
            - github.com/autoetcd/autoetcd/internal/etcd/inventory$
            - github.com/autoetcd/autoetcd/internal/etcd/server$
        backup:
          list-mode: lax
          files: ["**/internal/backup/**", "!$test"]
          deny: *ours
          allow:
            - github.com/autoetcd/autoetcd/internal/sys/
            - github.com/autoetcd/autoetcd/internal/model$
            - github.com/autoetcd/autoetcd/internal/etcd/dbfile$
            - github.com/autoetcd/autoetcd/internal/backup/store$
        config:
          list-mode: lax
          files: ["**/internal/config/**", "!$test"]
          deny: *ours
          allow:
            - github.com/autoetcd/autoetcd/internal/sys/
            - github.com/autoetcd/autoetcd/internal/roster$
            - github.com/autoetcd/autoetcd/internal/kube$
            - github.com/autoetcd/autoetcd/internal/users$
            - github.com/autoetcd/autoetcd/internal/etcd/flags$
            - github.com/autoetcd/autoetcd/internal/backup/store$
        api:
          list-mode: lax
          files: ["**/internal/api/**", "!$test"]
          deny: *ours
          allow:
            - github.com/autoetcd/autoetcd/internal/sys/
            - github.com/autoetcd/autoetcd/internal/model$
            - github.com/autoetcd/autoetcd/internal/roster$
            - github.com/autoetcd/autoetcd/internal/config$
            - github.com/autoetcd/autoetcd/internal/api/status$
        # The simulator runs the real agent, so all its I/O goes through its interfaces.
        agent:
          list-mode: strict
          files: ["**/internal/agent/**", "!$test"]
          allow:
            - $gostd
            - github.com/autoetcd/autoetcd/internal/model$
            - github.com/autoetcd/autoetcd/internal/plan$
            - github.com/autoetcd/autoetcd/internal/roster$
          deny:
            - {pkg: os, desc: use the Disk interface}
            - {pkg: net, desc: use the Transport interface}
            - {pkg: syscall, desc: use an interface in seams.go}
        daemon:
          list-mode: lax
          files: ["**/internal/daemon/**", "!$test"]
          deny: *ours
          allow:
            - github.com/autoetcd/autoetcd/internal/users$
            - github.com/autoetcd/autoetcd/internal/sys/
            - github.com/autoetcd/autoetcd/internal/model$
            - github.com/autoetcd/autoetcd/internal/plan$
            - github.com/autoetcd/autoetcd/internal/roster$
            - github.com/autoetcd/autoetcd/internal/pki$
            - github.com/autoetcd/autoetcd/internal/kube$
            - github.com/autoetcd/autoetcd/internal/compat/
            - github.com/autoetcd/autoetcd/internal/etcd/
            - github.com/autoetcd/autoetcd/internal/backup
            - github.com/autoetcd/autoetcd/internal/config$
            - github.com/autoetcd/autoetcd/internal/api/
            - github.com/autoetcd/autoetcd/internal/agent$
        ops:
          list-mode: lax
          files: ["**/internal/ops/**", "!$test"]
          deny: *ours
          allow:
            - github.com/autoetcd/autoetcd/internal/sys/
            - github.com/autoetcd/autoetcd/internal/model$
            - github.com/autoetcd/autoetcd/internal/roster$
            - github.com/autoetcd/autoetcd/internal/pki$
            - github.com/autoetcd/autoetcd/internal/config$
            - github.com/autoetcd/autoetcd/internal/api/
            - github.com/autoetcd/autoetcd/internal/daemon$
            - github.com/autoetcd/autoetcd/internal/compat/v2api$
        cmd:
          list-mode: lax
          files: ["**/cmd/autoetcd/**", "!$test"]
          deny: *ours
          allow:
            - github.com/autoetcd/autoetcd/internal/sys/
            - github.com/autoetcd/autoetcd/internal/model$
            - github.com/autoetcd/autoetcd/internal/roster$
            - github.com/autoetcd/autoetcd/internal/pki$
            - github.com/autoetcd/autoetcd/internal/kube$
            - github.com/autoetcd/autoetcd/internal/compat/
            - github.com/autoetcd/autoetcd/internal/etcd/dbfile$
            - github.com/autoetcd/autoetcd/internal/etcd/inventory$
            - github.com/autoetcd/autoetcd/internal/etcd/proxy$
            - github.com/autoetcd/autoetcd/internal/backup
            - github.com/autoetcd/autoetcd/internal/config$
            - github.com/autoetcd/autoetcd/internal/api/
            - github.com/autoetcd/autoetcd/internal/daemon$
            - github.com/autoetcd/autoetcd/internal/ops/
        etcd-server:
          files: [$all, "!$test", "!**/internal/etcd/**", "!**/test/stock/**"]
          deny:
            - pkg: go.etcd.io/etcd/server
              desc: only internal/etcd imports etcd's server packages
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(os\.(Remove|RemoveAll|Rename|Truncate|File\.Truncate|Root\.(Remove|RemoveAll|Rename))|(syscall|unix)\.(Unlink|Unlinkat|Rmdir|Truncate|Ftruncate))$
          msg: use sys/files, which syncs and which the power-cut tests watch
        - pattern: ^(agent\.Disk|datadir\.Dir)\.(SetAside|Copy|Join|Create|Rebuild|DropPromise|Adopt|SaveRecord)$
          msg: only agent/gated.go gives up data
        - pattern: ^(agent\.Etcd|engine\.Engine|daemon\.runningEtcd)\.(Remove|Compact|Defragment)$
          msg: only agent/gated.go gives up data
    errcheck:
      exclude-functions:
        - github.com/autoetcd/autoetcd/internal/sys/files.RemoveScratch
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo]
        path: _test\.go$|^test/
      # The tools build releases, and never touch a user's data.
      - linters: [forbidigo]
        path: ^(internal/sys/files|tools)/
        text: use sys/files
      - linters: [forbidigo]
        path: ^internal/(agent/gated\.go$|etcd/(datadir|engine)/)
        text: only agent/gated\.go

formatters:
  enable: [gofumpt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
