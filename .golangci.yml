version: "2"

run:
  build-tags: [deploy, differential, upgrade]
  allow-parallel-runners: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - asasalint
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exhaustive
    - exptostd
    - gocheckcompilerdirectives
    - gocritic
    - godox
    - intrange
    - makezero
    - mirror
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - predeclared
    - reassign
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    depguard:
      # Each rule denies one layer to all files but those of that layer and the ones above it.
      rules:
        dropin:
          files: [$all, "!$test", &tools "!**/{testenv,servicetest,loadtest}/**", "!**/{cmd,dropin}/**"]
          deny:
            - {pkg: github.com/rlsd/rlsd/internal/dropin, desc: &up imports point down the layers of docs/architecture.md}
        server:
          files: [$all, "!$test", *tools, "!**/{cmd,dropin,server}/**"]
          deny:
            - {pkg: github.com/rlsd/rlsd/internal/server, desc: *up}
        admin:
          files: [$all, "!$test", *tools, "!**/{cmd,dropin,server,admin}/**"]
          deny:
            - {pkg: github.com/rlsd/rlsd/internal/admin, desc: *up}
        edges:
          files: [$all, "!$test", *tools, "!**/{cmd,dropin,server,admin,service,telemetry,replay,validate,signals,sources}/**"]
          deny:
            - {pkg: github.com/rlsd/rlsd/internal/service, desc: *up}
            - {pkg: github.com/rlsd/rlsd/internal/telemetry, desc: *up}
            - {pkg: github.com/rlsd/rlsd/internal/replay, desc: *up}
            - {pkg: github.com/rlsd/rlsd/internal/validate, desc: *up}
            - {pkg: github.com/rlsd/rlsd/internal/signals, desc: *up}
            - {pkg: github.com/rlsd/rlsd/internal/sources, desc: *up}
        decision:
          files: [$all, "!$test", *tools, "!**/{cmd,dropin,server,admin,service,telemetry,replay,validate,signals,sources,decision,explain,limitfile}/**"]
          deny:
            - {pkg: github.com/rlsd/rlsd/internal/decision, desc: *up}
            - {pkg: github.com/rlsd/rlsd/internal/explain, desc: *up}
            - {pkg: github.com/rlsd/rlsd/internal/limitfile, desc: *up}
        descriptors:
          files: [$all, "!$test", *tools, "!**/{cmd,dropin,server,admin,service,telemetry,replay,validate,signals,sources,decision,explain,limitfile}/**", "!**/descriptors/*.go"]
          deny:
            - {pkg: github.com/rlsd/rlsd/internal/descriptors$, desc: *up}
        backends:
          files: [$all, "!$test", *tools, "!**/{cmd,dropin,server,admin,service,telemetry,replay,validate,signals,sources,decision,explain,limitfile,backends}/**"]
          deny:
            - {pkg: github.com/rlsd/rlsd/internal/backends, desc: *up}
        matching:
          files: [$all, "!$test", *tools, "!**/{cmd,dropin,server,admin,service,telemetry,replay,validate,signals,sources,decision,explain,limitfile,descriptors,adjustments,adaptive}/**"]
          deny:
            - {pkg: github.com/rlsd/rlsd/internal/adjustments, desc: *up}
            - {pkg: github.com/rlsd/rlsd/internal/adaptive, desc: *up}
            - {pkg: github.com/rlsd/rlsd/internal/descriptors/filter, desc: *up}
        stores:
          files: [$all, "!$test", *tools, "!**/{cmd,dropin,server,redis}/**"]
          deny:
            - {pkg: github.com/rlsd/rlsd/internal/backends/redis, desc: only the server's set-up knows of Redis}
            - {pkg: github.com/redis/go-redis, desc: the Redis client stops at the Redis store}
        routing:
          files: ["**/routing/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/rlsd/rlsd/internal/socket]
          deny:
            - {pkg: github.com/rlsd/rlsd/internal, desc: routing knows nothing of charges}
    exhaustive:
      check: [switch, map]
      # Other people's enums may grow without notice, so a switch on one needs only its default.
      # Micros has constants, but is no enum.
      ignore-enum-types: ^(google\.golang\.org|go\.yaml\.in|github\.com/(envoyproxy|tidwall)|reflect|time)\b|\.Micros$
    gocritic:
      enabled-checks: [ruleguard]
      settings:
        ruleguard: {rules: "${base-path}/scripts/lint/rules.go", failOn: all}
    govet:
      enable: [nilness, unusedwrite]
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      checks: [all]
  exclusions:
    generated: strict
    presets:
      - std-error-handling # Close, Flush and printing
    rules:
      # A table's declared length is what makes a missing row a compile error.
      - {linters: [revive], text: '^var-declaration: should omit type \[\w*Count\]'}

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/rlsd/rlsd]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
