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

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/cliargs"
	"github.com/chokepoint-cli/chokepoint/internal/sys/proc"
	"github.com/chokepoint-cli/chokepoint/internal/testonly/rig"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// testKey is for a script's test, through which it can skip.
type testKey struct{}

// cliKey is for the variable that names a script's real CLI.
type cliKey struct{}

// script is a running scenario. Its commands end it at their first failure.
type script struct{ *testscript.TestScript }

// scriptCommands are described in testdata/README.md.
func scriptCommands() map[string]func(*testscript.TestScript, bool, []string) {
	methods := map[string]func(script, []string){
		"exits":      script.exits,
		"given":      script.given,
		"refuses":    script.refuses,
		"row":        script.row,
		"costs":      script.costs,
		"field":      script.field,
		"capture":    script.capture,
		"nosecret":   script.noSecret,
		"start":      script.start,
		"finish":     script.finish,
		"signal":     script.signal,
		"alive":      script.alive,
		"gone":       script.gone,
		"await":      script.await,
		"until":      script.until,
		"put":        script.put,
		"reading":    script.reading,
		"need":       script.need,
		"door":       script.door,
		"alike":      script.alike,
		"lastrow":    script.lastRow,
		"sdk":        script.sdk,
		"realcli":    script.realCLI,
		"mock":       script.mock,
		"redis":      script.redis,
		"aimock":     script.aimock,
		"preset":     script.preset,
		"llama":      script.llama,
		"refused":    script.refused,
		"replies":    script.replies,
		"requests":   script.requests,
		"request":    script.request,
		"result":     script.result,
		"canconfine": script.canConfine,
		"ordinary":   script.ordinary,
		"proves":     script.proves,
		"caught":     script.caught,
		"lands":      script.lands,
		"repo":       script.repo,
		"released":   script.released,
		"tidy":       script.tidy,
		"mcphttp":    script.mcpHTTP,
	}

	commands := map[string]func(*testscript.TestScript, bool, []string){}
	for name, method := range methods {
		commands[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			if negated {
				ts.Fatalf("%s cannot be negated", name)
			}
			method(script{ts}, args)
		}
	}
	return commands
}

// exits CODE COMMAND
func (s script) exits(args []string) {
	s.run(s.number(args[0]), args[1:])
}

// given STDIN CODE COMMAND
func (s script) given(args []string) {
	s.run(s.number(args[1]), withStdin(args[0], args[2:]))
}

// refuses CODE REGEXP COMMAND
func (s script) refuses(args []string) {
	before := s.traces()
	s.run(s.number(args[0]), withStdin("STUB:write=out.txt", args[2:]))
	s.match("stderr", args[1], s.ReadFile("stderr"))

	if after := s.traces(); after != before {
		s.Fatalf("something started: %s, then %s", before, after)
	}
}

// run runs a command, which may begin with NAME=VALUE words, and checks its exit code.
func (s script) run(want int, command []string) {
	code := 0
	err := s.Exec("env", s.asUser(command)...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		s.Check(err)
	}

	if code != want {
		s.Fatalf("exit %d, want %d", code, want)
	}
}

// withStdin wraps a command so that it reads input, with printf's escapes, from a file.
func withStdin(input string, command []string) []string {
	const wrapper = `printf '%b' "$0" >"$WORK/.prompt.$$"; exec env "$@" <"$WORK/.prompt.$$"`
	return append([]string{"sh", "-c", wrapper, input}, command...)
}

// traces counts the rows written and the jobs started so far. A usage probe is no job.
func (s script) traces() string {
	rows, _ := filepath.Glob(s.Getenv("STATE") + "/registry/live/*.json")
	log, _ := os.ReadFile(s.Getenv("CLAUDE_STUB_LOG"))
	turns := strings.Count(string(log), "\n")
	probes := strings.Count(string(log), cliargs.ProbePrompt)
	return fmt.Sprintf("%d rows, %d jobs, %d requests", len(rows), turns-probes, len(s.modelRequests()))
}

// row PATH=REGEXP...
func (s script) row(args []string) {
	statusLine := regexp.MustCompile(`: id=(\S+) status=\S+ artifact_check=\S+ registry=(.*)\n$`)
	found := statusLine.FindStringSubmatch(s.ReadFile("stderr"))
	if found == nil {
		s.Fatalf("stderr does not end with the status line")
	}
	s.checkRow(found[2], args)
}

func (s script) checkRow(path string, args []string) {
	id := strings.TrimSuffix(filepath.Base(path), ".json")
	s.Setenv("ID", id)
	s.Setenv("RUN", filepath.Join(path, "../../runs", id))
	s.matchFields(s.ReadFile(path), args)
}

// field FILE PATH=REGEXP...
func (s script) field(args []string) {
	s.matchFields(s.ReadFile(args[0]), args[1:])
}

// matchFields checks that for each PATH=REGEXP, the whole value at that path matches.
func (s script) matchFields(document string, pairs []string) {
	if !gjson.Valid(document) {
		s.Fatalf("not JSON: %q", document)
	}
	for _, pair := range pairs {
		path, want, _ := strings.Cut(pair, "=")
		s.match(path, "(?s)^(?:"+want+")$", gjson.Get(document, path).String())
	}
}

func (s script) match(what, pattern, text string) {
	if !regexp.MustCompile(pattern).MatchString(text) {
		s.Fatalf("%s is %q, want a match of %s", what, text, pattern)
	}
}

// capture NAME FILE REGEXP
func (s script) capture(args []string) {
	file := args[1]
	pattern := args[2]

	found := regexp.MustCompile(pattern).FindStringSubmatch(s.ReadFile(file))
	if found == nil {
		s.Fatalf("%s has no match of %s", file, pattern)
	}
	s.Setenv(args[0], found[1])
}

// nosecret VALUE...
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

// start NAME STDIN COMMAND
func (s script) start(args []string) {
	// The command's output, pid and exit code go to files named $0.*.
	const background = `("$@" >"$0.out" 2>"$0.err" & echo $! >"$0.pid"; wait $!; echo $? >"$0.rc") >/dev/null 2>&1 &`
	base := s.Getenv("WORK") + "/" + args[0]
	command := s.asUser(withStdin(args[1], args[2:]))

	s.Check(s.Exec("sh", append([]string{"-c", background, base}, command...)...))
	s.awaitMatch(base+".pid", `\n`)
	s.killAtEnd(s.pid(base + ".pid"))
}

// killAtEnd kills a process when the script ends, unless its pid is another's by then.
func (s script) killAtEnd(pid int) {
	started, err := proc.Find(pid)
	if err != nil {
		return // it has ended already
	}

	s.Defer(func() {
		now, err := proc.Find(pid)
		if err == nil && now.Same(started) {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	})
}

// finish NAME CODE
func (s script) finish(args []string) {
	// The replay makes the command's output the script's stdout and stderr.
	const replay = `cat "$0.out"; cat "$0.err" >&2; exit "$(cat "$0.rc")"`
	base := s.Getenv("WORK") + "/" + args[0]

	s.awaitMatch(base+".rc", `\n`)
	s.run(s.number(args[1]), []string{"sh", "-c", replay, base})
}

// signal NAME PID
func (s script) signal(args []string) {
	s.Check(syscall.Kill(s.pid(args[1]), unix.SignalNum("SIG"+args[0])))
}

// alive PID
func (s script) alive(args []string) {
	if !proc.Alive(s.pid(args[0])) {
		s.Fatalf("process %s is gone", args[0])
	}
}

// gone [-soon] PID
func (s script) gone(args []string) {
	pid := s.pid(args[len(args)-1])
	if args[0] == "-soon" {
		s.poll("the end of "+args[1], func() bool { return !proc.Alive(pid) })
		return
	}

	if proc.Alive(pid) {
		s.Fatalf("process %d is still there", pid)
	}
}

// pid reads a number, or a file that holds one.
func (s script) pid(source string) int {
	if n, err := strconv.Atoi(source); err == nil {
		return n
	}
	return s.number(s.ReadFile(source))
}

func (s script) number(text string) int {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	s.Check(err)
	return n
}

// await FILE [REGEXP]
func (s script) await(args []string) {
	s.awaitMatch(args[0], strings.Join(args[1:], ""))
}

func (s script) awaitMatch(file, pattern string) {
	want := regexp.MustCompile(pattern)
	s.poll(strings.TrimSpace(file+" "+pattern), func() bool {
		data, err := os.ReadFile(s.MkAbs(file))
		return err == nil && want.Match(data)
	})
}

// until REGEXP COMMAND
func (s script) until(args []string) {
	want := regexp.MustCompile(args[0])
	s.poll(args[0], func() bool {
		_ = s.Exec("env", args[1:]...) // only its output counts
		return want.MatchString(s.ReadFile("stdout"))
	})
}

func (s script) poll(what string, done func() bool) {
	deadline := time.Now().Add(time.Minute)
	for !done() {
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// put FILE LINE...
func (s script) put(args []string) {
	s.writeFile(args[0], strings.Join(args[1:], "\n"))
}

// writeFile writes an executable file, with its folders and a final newline.
func (s script) writeFile(name, content string) {
	path := s.MkAbs(name)
	s.Check(os.MkdirAll(filepath.Dir(path), 0o755))
	s.Check(os.WriteFile(path, []byte(content+"\n"), 0o755))
}

// reading FIVE SEVEN AGE
func (s script) reading(args []string) {
	const format = `{"five_hour":{"utilization":%s},"seven_day":{"utilization":%s},` +
		`"extra_usage":{"utilization":100},"account":%q,"primaries_refreshed_at":%s}`

	s.writeFile(s.Getenv("HOME")+"/.claude.json", `{"oauthAccount":{"accountUuid":"u1"}}`)
	account := text.Digest("u1")

	// An age that is not a number, such as null, is stored as it is.
	refreshedAt := args[2]
	if age, err := strconv.ParseInt(args[2], 10, 64); err == nil {
		refreshedAt = fmt.Sprint(time.Now().Unix() - age)
	}

	cache := s.Getenv("STATE") + "/bank/" + account + ".json"
	s.writeFile(cache, fmt.Sprintf(format, args[0], args[1], account, refreshedAt))
	s.Setenv("CACHE", cache)
}

// need PROGRAM...
func (s script) need(programs []string) {
	for _, program := range programs {
		path := s.findOrSkip(program)
		if dir := filepath.Dir(path); dir != "/usr/bin" && dir != "/bin" {
			s.link(path, program)
		}
	}
}

func (s script) findOrSkip(program string) string {
	return rig.Need(s.Value(testKey{}).(rig.Skipper), program)
}

// link puts one program on the script's PATH, and nothing that lies beside it.
func (s script) link(path, name string) {
	dir := s.Getenv("WORK") + "/.bin"
	s.Check(os.MkdirAll(dir, 0o755))
	s.Check(os.Symlink(path, dir+"/"+name))
	s.Setenv("PATH", dir+":"+s.Getenv("PATH"))
}

// realcli
func (s script) realCLI([]string) {
	program := s.findOrSkip(s.Value(cliKey{}).(string))
	s.link(program, "claude")
	s.Setenv("REAL_CLAUDE", program)

	work := s.Getenv("WORK") + "/work"
	s.Check(os.MkdirAll(work, 0o755))
	s.Check(s.Chdir(work))

	vars, err := s.startMock("api").LogIn(s.Getenv("HOME"), work)
	s.Check(err)
	for _, pair := range vars {
		name, value, _ := strings.Cut(pair, "=")
		s.Setenv(name, value)
	}

	// A background session starts a daemon, which would outlive the script.
	s.Defer(func() {
		if _, err := os.Stat(s.Getenv("HOME") + "/.claude/daemon.lock"); err == nil {
			_ = s.Exec(program, "daemon", "stop", "--any")
		}
	})
}

// mock NAME
func (s script) mock(args []string) {
	s.startMock(args[0])
}

func (s script) startMock(name string) *rig.Mock {
	mock, err := rig.StartMock(s.Getenv("WORK"), name)
	s.Check(err)
	s.Defer(mock.Close)
	s.Setenv(strings.ToUpper(name), mock.URL)
	return mock
}

// redisServers holds each script's *rig.Redis, by its *testscript.TestScript.
var redisServers sync.Map

// redis start|pause|resume|stop|restart|dump
func (s script) redis(args []string) {
	if args[0] == "start" {
		s.startRedis()
		return
	}

	stored, _ := redisServers.Load(s.TestScript)
	server := stored.(*rig.Redis)
	switch args[0] {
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
		s.dumpRedis(server)
	}
}

func (s script) startRedis() {
	const lease = 3 * time.Second // as the scenarios configure it

	s.findOrSkip("redis-server")
	server, err := rig.StartRedis(lease)
	s.Check(err)
	s.Defer(server.Stop)

	s.Setenv("REDIS_URL", server.URL)
	redisServers.Store(s.TestScript, server)
}

// dumpRedis prints every key as JSON: a hash or a string with its content, any other with its type.
func (s script) dumpRedis(server *rig.Redis) {
	const everything = `
		local dump = {}
		for _, key in ipairs(redis.call('KEYS', '*')) do
			local kind = redis.call('TYPE', key).ok
			if kind == 'hash' then
				dump[key] = redis.call('HGETALL', key)
			elseif kind == 'string' then
				dump[key] = redis.call('GET', key)
			else
				dump[key] = kind
			end
		end
		return cjson.encode(dump)`

	dump, err := server.Do("EVAL", everything, 0)
	s.Check(err)
	_, _ = fmt.Fprintf(s.Stdout(), "%s\n", dump)
}
