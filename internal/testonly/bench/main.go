// Bench measures the release build beside its alternatives, and exits 1 if a
// target is missed. Run it on Linux, from the repository's root:
//
//	go run ./internal/testonly/bench [GROUP...]
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
)

const (
	// detachedFlag marks the second start of this program, which measures.
	detachedFlag = "-detached"
	// lastLine ends that one's output, since its exit code reaches nobody.
	lastLine = "done"
)

var groups = []struct {
	name string
	run  func(*bench)
}{
	{"dispatch", dispatch},
	{"real", realCLI},
	{"door", door},
	{"builtin", builtin},
	{"confine", confinement},
	{"git", gitWork},
	{"project", project},
	{"history", history},
	{"queue", queue},
	{"memory", memory},
	{"files", files},
	{"guard", guard},
	{"callbacks", callbacks},
	{"batch", batch},
	{"shared", shared},
}

func main() {
	if len(os.Args) > 1 && os.Args[1] == detachedFlag {
		measure(os.Args[2:])
		return
	}
	os.Exit(runDetached(os.Args[1:]))
}

// runDetached runs the measurements outside this process's tree, so that the
// seam guard sees no Claude session that the caller may be in.
func runDetached(names []string) (exitCode int) {
	args := []string{"-c", `"$@" &`, "sh", must(os.Executable()), detachedFlag}
	cmd := exec.Command("sh", append(args, names...)...)
	cmd.Stderr = os.Stderr
	output := must(cmd.Output())

	table, complete := strings.CutSuffix(string(output), lastLine+"\n")
	fmt.Print(table)
	if !complete || strings.Contains(table, missed) {
		return 1
	}
	return 0
}

// measure prints the table for the named groups, or for all if none is named.
func measure(names []string) {
	root := must(os.MkdirTemp("/tmp", "bench"))
	defer os.RemoveAll(root)
	install(root + "/bin")

	printHeader()
	for _, group := range groups {
		if len(names) == 0 || slices.Contains(names, group.name) {
			group.run(newBench(root, group.name))
		}
	}
	fmt.Println(lastLine)
}

// install puts a release build and its applets in dir.
func install(dir string) {
	build := exec.Command("go", "build", "-trimpath", "-tags=urfave_cli_no_docs", "-ldflags=-s -w",
		"-o", dir+"/", "./cmd/chokepoint")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	build.Stderr = os.Stderr
	check(build.Run())

	check(exec.Command(dir+"/chokepoint", "install", dir).Run())
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
