version: "2"
linters:
  enable: [copyloopvar, depguard, errorlint, forbidigo, misspell, nolintlint, revive, unconvert, unparam, wastedassign]
  settings:
    errcheck:
      # Only ever deferred on what was merely read, or is being thrown away.
      exclude-functions: [(*os.File).Close, (*os.Root).Close, (*io.PipeReader).Close, (*io.PipeWriter).Close,
        (io.Closer).Close, (net.Conn).Close, (net.Listener).Close, (*net.conn).Close,
        (github.com/gomodule/redigo/redis.Conn).Close, os.RemoveAll, (*github.com/chokepoint-cli/chokepoint/internal/registry.Log).Close]
    revive:
      rules: [{name: exported}, {name: package-comments}, {name: error-strings}, {name: receiver-naming}, {name: unreachable-code}]
    forbidigo:
      forbid:
        - pattern: ^os\.(Getenv|LookupEnv)$
          msg: declare the variable in internal/config/envvar, so that the seam guard knows of it
    # These rules go beyond the order of the table in docs/architecture.md, which a test checks.
    depguard:
      rules:
        egress:
          files: ["**/egress/*.go", "!$test"]
          deny: [{pkg: github.com/chokepoint-cli/chokepoint, desc: egress imports nothing of ours}]
        policies:
          files: ["**/{lane,preflight,seamguard}/*.go", "!$test"]
          deny:
            - {pkg: github.com/chokepoint-cli/chokepoint/lane, desc: the stages join the policies}
            - {pkg: github.com/chokepoint-cli/chokepoint/preflight, desc: the stages join the policies}
            - {pkg: github.com/chokepoint-cli/chokepoint/seamguard, desc: the stages join the policies}
            - {pkg: github.com/chokepoint-cli/chokepoint/internal/sys/supervise, desc: a policy launches nothing}
        stages:
          files: ["**/internal/stage/**", "**/internal/{confine,evidence}/*.go", "!$test"]
          deny: [{pkg: github.com/chokepoint-cli/chokepoint/internal/backend/claudecli, desc: a stage knows only the backend seam}]
        events:
          files: ["**/internal/{cli,command,runs,stage}/**", "!$test"]
          deny: [{pkg: github.com/chokepoint-cli/chokepoint/internal/backend/stream, desc: ask the backend}]
        children:
          files: ["$all", "!**/internal/testonly/**", "!**/claudecli/stub/*.go", "!$test"]
          deny: [{pkg: os/exec, desc: start children with internal/sys/supervise}]
  exclusions:
    rules:
      - {path: 'internal/testonly/|_test\.go', linters: [forbidigo]}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
