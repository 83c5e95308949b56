version: "2"
run:
  timeout: 15m
linters:
  enable: [bodyclose, copyloopvar, errorlint, intrange, misspell, rowserrcheck, sqlclosecheck, unconvert, usestdlibvars]
  settings:
    misspell:
      mode: restricted
    staticcheck:
      # Networks read like their papers with the graph operations unqualified, as GoMLX's own do.
      dot-import-whitelist: [github.com/gomlx/gomlx/core/graph]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
