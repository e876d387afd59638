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
    # Imports run down the table in docs/architecture.md.
    depguard:
      rules:
        egress:
          files: ["**/egress/*.go", "!$test"]
          deny: [{pkg: github.com/chokepoint-cli/chokepoint, desc: egress imports nothing of ours}]
        mechanisms:
          files: ["**/internal/{claude,config,fault,job,registry,sandbox,slot,sys,text}/**", "!$test"]
          deny:
            - {pkg: github.com/chokepoint-cli/chokepoint/lane, desc: a mechanism knows no policy}
            - {pkg: github.com/chokepoint-cli/chokepoint/preflight, desc: a mechanism knows no policy}
            - {pkg: github.com/chokepoint-cli/chokepoint/seamguard, desc: a mechanism knows no policy}
            - {pkg: github.com/chokepoint-cli/chokepoint/egress, desc: a mechanism knows no policy}
        policies:
          files: ["**/{lane,preflight,seamguard}/*.go", "!$test"]
          deny:
            - {pkg: github.com/chokepoint-cli/chokepoint/lane, desc: the stages join the policies}
            - {pkg: github.com/chokepoint-cli/chokepoint/preflight, desc: the stages join the policies}
            - {pkg: github.com/chokepoint-cli/chokepoint/seamguard, desc: the stages join the policies}
            - {pkg: github.com/chokepoint-cli/chokepoint/internal/sys/supervise, desc: a policy launches nothing}
        stages:
          files: ["**/internal/stage/*/*.go", "**/internal/{confine,evidence,job,policy}/*.go", "!$test"]
          deny: [{pkg: github.com/chokepoint-cli/chokepoint/internal/backend/claudecli, desc: a stage knows only the backend seam}]
        claudecli:
          files: ["**/internal/{cli,command,runs,stage}/**", "!$test"]
          deny:
            - {pkg: github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/argv, desc: ask claudecli}
            - {pkg: github.com/chokepoint-cli/chokepoint/internal/backend/stream, desc: ask the backend}
            - {pkg: github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/settings, desc: ask claudecli}
        below-the-commands:
          files: ["$all", "!**/internal/{cli,command,testonly}/**", "!$test"]
          deny: [{pkg: github.com/chokepoint-cli/chokepoint/internal/command, desc: only commands use each other}]
        cli:
          files: ["$all", "!**/cmd/chokepoint/*.go", "!**/internal/cli/*.go"]
          deny: [{pkg: github.com/chokepoint-cli/chokepoint/internal/cli, desc: only main uses the commands}]
        testonly:
          files: ["$all", "!**/internal/testonly/**", "!$test"]
          deny: [{pkg: github.com/chokepoint-cli/chokepoint/internal/testonly, desc: it is not shipped}]
        children:
          files: ["$all", "!**/internal/testonly/**", "!**/claudecli/stub/*.go", "!$test"]
          deny: [{pkg: os/exec, desc: start children with internal/sys/supervise}]
  exclusions:
    rules:
      - {path: 'internal/testonly/|_test\.go', linters: [forbidigo]}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
