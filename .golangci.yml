version: "2"
run:
  build-tags: [real]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, gocritic, misspell, nilerr, nolintlint, revive, unconvert, unparam, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/bootd/bootd]
