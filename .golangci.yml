version: "2"
linters:
  enable: [copyloopvar, depguard, errorlint, forbidigo, misspell, nolintlint, revive, unconvert, unparam, wastedassign]
  settings:
    errcheck:
      # Only ever deferred on what was merely read, or is being thrown away.
      exclude-functions: [(*os.File).Close, (io.Closer).Close, (net.Conn).Close, (net.Listener).Close, (*net.conn).Close,
        (github.com/gomodule/redigo/redis.Conn).Close, os.RemoveAll, (*github.com/chokepoint-cli/chokepoint/internal/registry.Log).Close]
    revive:
      rules: [{name: exported}, {name: package-comments}, {name: error-strings}, {name: receiver-naming}, {name: unreachable-code}]
    forbidigo:
      forbid:
        - pattern: ^os\.(Getenv|LookupEnv)$
          msg: declare the variable in internal/config/envvar, so that the seam guard knows of it
    # Imports run one way: cli, chokepoint, host, the three policies, then egress and the mechanisms.
    depguard:
      rules:
        egress:
          files: ["**/egress/*.go", "!$test"]
          deny: [{pkg: github.com/chokepoint-cli/chokepoint, desc: egress imports nothing of ours}]
        mechanisms:
          files: ["**/internal/{blocking,callsite,claude,config,envvar,evidence,fault,inbox,proc,registry,secret,shared,skill,slot,state,stub,supervise,text}/*.go", "!$test"]
          deny:
            - {pkg: github.com/chokepoint-cli/chokepoint/lane, desc: a mechanism knows no policy}
            - {pkg: github.com/chokepoint-cli/chokepoint/preflight, desc: a mechanism knows no policy}
            - {pkg: github.com/chokepoint-cli/chokepoint/seamguard, desc: a mechanism knows no policy}
            - {pkg: github.com/chokepoint-cli/chokepoint/egress, desc: a mechanism knows no policy}
        policies:
          files: ["**/{lane,preflight,seamguard}/*.go", "!$test"]
          deny:
            - {pkg: github.com/chokepoint-cli/chokepoint/lane, desc: internal/host joins the policies}
            - {pkg: github.com/chokepoint-cli/chokepoint/preflight, desc: internal/host joins the policies}
            - {pkg: github.com/chokepoint-cli/chokepoint/seamguard, desc: internal/host joins the policies}
            - {pkg: github.com/chokepoint-cli/chokepoint/internal/sys/supervise, desc: a policy launches nothing}
        pipeline:
          files: ["$all", "!**/internal/{cli,batch,delegate}/*.go", "!$test"]
          deny: [{pkg: github.com/chokepoint-cli/chokepoint/chokepoint, desc: only commands use the pipeline}]
        commands:
          files: ["$all", "!**/cmd/chokepoint/*.go"]
          deny: [{pkg: github.com/chokepoint-cli/chokepoint/internal/cli, desc: only main uses the commands}]
        children:
          files: ["$all", "!**/internal/{rig,bench,stub}/*.go", "!$test"]
          deny: [{pkg: os/exec, desc: start children with internal/sys/supervise}]
  exclusions:
    rules:
      - {path: 'internal/testonly/|_test\.go', linters: [forbidigo]}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
