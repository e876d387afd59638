version: 2
project_name: chokepoint

before:
  hooks:
    - rm -rf bin/share
    - go build -o bin/ ./cmd/chokepoint
    - bin/chokepoint man bin/share/man
    - sh -c 'gzip -9n bin/share/man/*.1'
    - sh -c 'for shell in bash zsh fish; do bin/chokepoint completion $shell >bin/share/chokepoint.$shell; done'

builds:
  - main: ./cmd/chokepoint
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    tags: [urfave_cli_no_docs]
    ldflags: ["-s -w -X github.com/chokepoint-cli/chokepoint/internal/cli.release={{.Version}}"]

archives:
  - formats: [tar.gz]
    files:
      - LICENSE
      - README.md
      - CHANGELOG.md
      - docs/*
      - {src: bin/share/man/*, dst: man, strip_parent: true}
      - {src: bin/share/chokepoint.*, dst: completions, strip_parent: true}

nfpms:
  - formats: [deb]
    description: Guard, watch and prove unattended Claude Code runs
    maintainer: The chokepoint authors
    license: MIT
    section: utils
    bindir: /usr/bin
    scripts:
      postinstall: internal/sandbox/postinst.sh
      preremove: internal/sandbox/prerm.sh
    contents:
      - {src: internal/sandbox/chokepoint.apparmor, dst: /usr/share/chokepoint/apparmor}
      - {src: LICENSE, dst: /usr/share/doc/chokepoint/copyright}
      - {src: bin/share/man/*, dst: /usr/share/man/man1/}
      - {src: bin/share/chokepoint.bash, dst: /usr/share/bash-completion/completions/chokepoint}
      - {src: bin/share/chokepoint.zsh, dst: /usr/share/zsh/vendor-completions/_chokepoint}
      - {src: bin/share/chokepoint.fish, dst: /usr/share/fish/vendor_completions.d/chokepoint.fish}
      # Not plain "chokepoint": nfpm would find the package folder of that name, and pack a folder.
      - {type: symlink, src: ../bin/chokepoint, dst: /usr/bin/claude-headless}
      - {type: symlink, src: ../bin/chokepoint, dst: /usr/bin/claude-worker}
      - {type: symlink, src: ../bin/chokepoint, dst: /usr/bin/bank-preflight}
      - {type: symlink, src: ../bin/chokepoint, dst: /usr/bin/claude-lane}
      - {type: symlink, src: ../bin/chokepoint, dst: /usr/bin/claude-openrouter}
      - {type: symlink, src: ../bin/chokepoint, dst: /usr/bin/claude-codex}
      - {type: symlink, src: ../bin/chokepoint, dst: /usr/bin/seam-guard}
      - {type: symlink, src: ../bin/chokepoint, dst: /usr/bin/claude-stub}
      - {type: symlink, src: ../completions/chokepoint, dst: /usr/share/bash-completion/completions/claude-headless}
      - {type: symlink, src: chokepoint.fish, dst: /usr/share/fish/vendor_completions.d/claude-headless.fish}
      - {type: symlink, src: ../completions/chokepoint, dst: /usr/share/bash-completion/completions/claude-worker}
      - {type: symlink, src: chokepoint.fish, dst: /usr/share/fish/vendor_completions.d/claude-worker.fish}
      - {type: symlink, src: ../completions/chokepoint, dst: /usr/share/bash-completion/completions/bank-preflight}
      - {type: symlink, src: chokepoint.fish, dst: /usr/share/fish/vendor_completions.d/bank-preflight.fish}
      - {type: symlink, src: ../completions/chokepoint, dst: /usr/share/bash-completion/completions/claude-lane}
      - {type: symlink, src: chokepoint.fish, dst: /usr/share/fish/vendor_completions.d/claude-lane.fish}
      - {type: symlink, src: ../completions/chokepoint, dst: /usr/share/bash-completion/completions/seam-guard}
      - {type: symlink, src: chokepoint.fish, dst: /usr/share/fish/vendor_completions.d/seam-guard.fish}
