package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"
	"golang.org/x/sys/unix"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/argv"
	"github.com/chokepoint-cli/chokepoint/internal/sys/proc"
	"github.com/chokepoint-cli/chokepoint/internal/testonly/rig"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

type testKey struct{}

// cliKey is for the variable that names a script's real CLI.
type cliKey struct{}

type script struct{ *testscript.TestScript }

// scriptCommands are described in testdata/README.md.
func scriptCommands() map[string]func(*testscript.TestScript, bool, []string) {
	commands := map[string]func(*testscript.TestScript, bool, []string){}
	for name, run := range map[string]func(script, []string){
		"exits": script.exits, "given": script.given, "refuses": script.refuses, "row": script.row, "field": script.field,
		"start": script.start, "signal": script.signal, "finish": script.finish, "await": script.await, "until": script.until,
		"gone": script.gone, "alive": script.alive, "put": script.put, "reading": script.reading, "nosecret": script.noSecret,
		"need": script.need, "realcli": script.realCLI, "mock": script.mock, "redis": script.redis, "capture": script.capture,
	} {
		commands[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			if negated {
				ts.Fatalf("%s cannot be negated", name)
			}
			run(script{ts}, args)
		}
	}
	return commands
}

func (s script) number(text string) int {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	s.Check(err)
	return n
}

func (s script) match(what, pattern, text string) {
	if !regexp.MustCompile(pattern).MatchString(text) {
		s.Fatalf("%s is %q, want a match of %s", what, text, pattern)
	}
}

func (s script) poll(what string, done func() bool) {
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (s script) exits(args []string) {
	code, err := 0, s.Exec("env", args[1:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	if s.Check(err); code != s.number(args[0]) {
		s.Fatalf("exit %d, want %s", code, args[0])
	}
}

func withPrompt(prompt string, command []string) []string {
	return append([]string{"sh", "-c", `printf '%b' "$0" >"$WORK/.prompt.$$"; exec env "$@" <"$WORK/.prompt.$$"`, prompt}, command...)
}

func (s script) given(args []string) {
	s.exits(append([]string{args[1]}, withPrompt(args[0], args[2:])...))
}

func (s script) refuses(args []string) {
	traces := func() string {
		rows, _ := filepath.Glob(s.Getenv("STATE") + "/registry/live/*.json")
		log, _ := os.ReadFile(s.Getenv("CLAUDE_STUB_LOG"))
		return fmt.Sprint(len(rows), " rows, ", strings.Count(string(log), "\n")-strings.Count(string(log), argv.ProbePrompt), " jobs")
	}
	before := traces()
	s.given(append([]string{"STUB:write=out.txt", args[0]}, args[2:]...))
	if s.match("stderr", args[1], s.ReadFile("stderr")); traces() != before {
		s.Fatalf("something started: %s, then %s", before, traces())
	}
}

func (s script) fields(document string, pairs []string) {
	if !gjson.Valid(document) {
		s.Fatalf("not JSON: %q", document)
	}
	for _, pair := range pairs {
		path, want, _ := strings.Cut(pair, "=")
		s.match(path, "(?s)^(?:"+want+")$", gjson.Get(document, path).String())
	}
}

func (s script) field(args []string) { s.fields(s.ReadFile(args[0]), args[1:]) }

func (s script) row(args []string) {
	last := regexp.MustCompile(`: id=(\S+) status=\S+ artifact_check=\S+ registry=(.*)\n$`).FindStringSubmatch(s.ReadFile("stderr"))
	if last == nil {
		s.Fatalf("stderr does not end with the status line")
	}
	s.Setenv("ID", last[1])
	s.Setenv("RUN", filepath.Join(last[2], "../../runs", last[1]))
	s.fields(s.ReadFile(last[2]), args)
}

func (s script) capture(args []string) {
	found := regexp.MustCompile(args[2]).FindStringSubmatch(s.ReadFile(args[1]))
	if found == nil {
		s.Fatalf("%s has no match of %s", args[1], args[2])
	}
	s.Setenv(args[0], found[1])
}

func (s script) start(args []string) {
	base := s.Getenv("WORK") + "/" + args[0]
	const background = `("$@" >"$0.out" 2>"$0.err" & echo $! >"$0.pid"; wait $!; echo $? >"$0.rc") >/dev/null 2>&1 &`
	s.Check(s.Exec("sh", append([]string{"-c", background, base}, withPrompt(args[1], args[2:])...)...))
	s.await([]string{base + ".pid", `\n`})
	if started, err := proc.Find(s.pid(base + ".pid")); err == nil {
		s.Defer(func() {
			if now, err := proc.Find(started.PID); err == nil && now.Same(started) {
				_ = syscall.Kill(started.PID, syscall.SIGKILL)
			}
		})
	}
}

// pid is a number, or a file that holds one.
func (s script) pid(source string) int {
	if n, err := strconv.Atoi(source); err == nil {
		return n
	}
	return s.number(s.ReadFile(source))
}

func (s script) signal(args []string) {
	s.Check(syscall.Kill(s.pid(args[1]), unix.SignalNum("SIG"+args[0])))
}

func (s script) finish(args []string) {
	base := s.Getenv("WORK") + "/" + args[0]
	s.await([]string{base + ".rc", `\n`})
	s.exits([]string{args[1], "sh", "-c", `cat "$0.out"; cat "$0.err" >&2; exit "$(cat "$0.rc")"`, base})
}

func (s script) await(args []string) {
	pattern := regexp.MustCompile(strings.Join(args[1:], ""))
	s.poll(strings.Join(args, " "), func() bool {
		data, err := os.ReadFile(s.MkAbs(args[0]))
		return err == nil && pattern.Match(data)
	})
}

func (s script) until(args []string) {
	pattern := regexp.MustCompile(args[0])
	s.poll(args[0], func() bool {
		_ = s.Exec("env", args[1:]...)
		return pattern.MatchString(s.ReadFile("stdout"))
	})
}

func (s script) gone(args []string) {
	pid := s.pid(args[len(args)-1])
	if args[0] == "-soon" {
		s.poll("the end of "+args[1], func() bool { return !proc.Alive(pid) })
	} else if proc.Alive(pid) {
		s.Fatalf("process %d is still there", pid)
	}
}

func (s script) alive(args []string) {
	if !proc.Alive(s.pid(args[0])) {
		s.Fatalf("process %s is gone", args[0])
	}
}

func (s script) put(args []string) {
	path := s.MkAbs(args[0])
	s.Check(os.MkdirAll(filepath.Dir(path), 0o755))
	s.Check(os.WriteFile(path, []byte(strings.Join(args[1:], "\n")+"\n"), 0o755))
}

func (s script) reading(args []string) {
	s.put([]string{s.Getenv("HOME") + "/.claude.json", `{"oauthAccount":{"accountUuid":"u1"}}`})
	stamp := args[2]
	if age, err := strconv.ParseInt(stamp, 10, 64); err == nil {
		stamp = fmt.Sprint(time.Now().Unix() - age)
	}
	s.put([]string{s.Getenv("STATE") + "/bank/" + text.Digest("u1") + ".json", fmt.Sprintf(
		`{"five_hour":{"utilization":%s},"seven_day":{"utilization":%s},"extra_usage":{"utilization":100},"account":%q,"primaries_refreshed_at":%s}`,
		args[0], args[1], text.Digest("u1"), stamp)})
	s.Setenv("CACHE", s.Getenv("STATE")+"/bank/"+text.Digest("u1")+".json")
}

func (s script) noSecret(secrets []string) {
	check := func(where, content string) {
		for _, secret := range secrets {
			if strings.Contains(content, secret) {
				s.Fatalf("%s holds %s", where, secret)
			}
		}
	}
	check("the output", s.ReadFile("stdout")+s.ReadFile("stderr"))
	s.Check(filepath.WalkDir(s.Getenv("STATE"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			check(path, s.ReadFile(path))
		}
		return nil
	}))
}

func (s script) need(programs []string) {
	for _, program := range programs {
		path := rig.Need(s.Value(testKey{}).(rig.Skipper), program)
		if dir := filepath.Dir(path); dir != "/usr/bin" && dir != "/bin" {
			s.link(path, program)
		}
	}
}

// link puts one program on the script's PATH, and nothing that lies beside it.
func (s script) link(path, name string) {
	dir := s.Getenv("WORK") + "/.bin"
	s.Check(os.MkdirAll(dir, 0o755))
	s.Check(os.Symlink(path, dir+"/"+name))
	s.Setenv("PATH", dir+":"+s.Getenv("PATH"))
}

func (s script) startMock(name string) *rig.Mock {
	m, err := rig.StartMock(s.Getenv("WORK"), name)
	s.Check(err)
	s.Defer(m.Close)
	s.Setenv(strings.ToUpper(name), m.URL)
	return m
}

func (s script) mock(args []string) { s.startMock(args[0]) }

func (s script) realCLI([]string) {
	program := rig.Need(s.Value(testKey{}).(rig.Skipper), s.Value(cliKey{}).(string))
	work := s.Getenv("WORK") + "/work"
	s.Check(os.MkdirAll(work, 0o755))
	vars, err := s.startMock("api").LogIn(s.Getenv("HOME"), work)
	s.Check(errors.Join(err, s.Chdir(work)))
	for _, pair := range vars {
		name, value, _ := strings.Cut(pair, "=")
		s.Setenv(name, value)
	}
	s.link(program, "claude")
	s.Setenv("REAL_CLAUDE", program)
	s.Defer(func() {
		if _, err := os.Stat(s.Getenv("HOME") + "/.claude/daemon.lock"); err == nil {
			_ = s.Exec(program, "daemon", "stop", "--any")
		}
	})
}

func (s script) redis(args []string) {
	const lease = 3 * time.Second
	if args[0] == "start" {
		rig.Need(s.Value(testKey{}).(rig.Skipper), "redis-server")
		server, err := rig.StartRedis(lease)
		s.Check(err)
		s.Defer(server.Stop)
		s.Setenv("REDIS_URL", server.URL)
		servers.Store(s.TestScript, server)
		return
	}
	stored, _ := servers.Load(s.TestScript)
	switch server := stored.(*rig.Redis); args[0] {
	case "pause":
		s.Check(server.Signal(syscall.SIGSTOP))
	case "resume":
		s.Check(server.Signal(syscall.SIGCONT))
	case "stop":
		server.Stop()
	case "restart":
		server.Stop()
		s.Check(server.Start(0))
	case "dump":
		const everything = `local t = {} for _, k in ipairs(redis.call('KEYS', '*')) do local kind = redis.call('TYPE', k).ok
			t[k] = kind == 'hash' and redis.call('HGETALL', k) or kind == 'string' and redis.call('GET', k) or kind end return cjson.encode(t)`
		dump, err := server.Do("EVAL", everything, 0)
		s.Check(err)
		_, _ = fmt.Fprintf(s.Stdout(), "%s\n", dump)
	}
}

// servers holds each script's Redis.
var servers sync.Map
